_base_ = "../uno/digits.py"

method = "rKD"
model = dict(type="RKD", head=dict(overcluster=0))
train_cfg = dict(max_epochs=20)
