_base_ = "gcd.py"

method = "SelEx"
model = dict(type="SelEx", smoothing=0.75, temperature=0.25, backbone=dict(tune_blocks=2))
train_dataloader = dict(sampler=dict(against="all"))
train_cfg = dict(max_epochs=50)
optim_wrapper = dict(optimizer=dict(weight_decay=1e-4))
