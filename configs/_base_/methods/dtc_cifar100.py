_base_ = "dtc.py"

model = dict(warmup=30 / 130, interval=10)
train_cfg = dict(max_epochs=130)
optim_wrapper = dict(optimizer=dict(weight_decay=1e-5))
param_scheduler = dict(shares=[epoch / 130 for epoch in (30, 50, 70, 90, 110)])
