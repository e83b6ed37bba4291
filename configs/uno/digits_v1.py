_base_ = "digits.py"

method = "UNO v1"
model = dict(type="UNOv1")
train_cfg = dict(max_epochs=20)
