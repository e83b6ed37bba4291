_base_ = "digits.py"

method = "UNO v1"
model = dict(type="UNOv1")
