_base_ = "../kcl/digits.py"

method = "MCL"
model = dict(type="MCL")
