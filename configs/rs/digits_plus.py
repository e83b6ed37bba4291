_base_ = "digits.py"

method = "RS+"
model = dict(type="RSPlus")
