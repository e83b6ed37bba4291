_base_ = "../uno/digits.py"

method = "ComEx"
model = dict(type="ComEx", queue_size=200)
train_cfg = dict(max_epochs=20)
