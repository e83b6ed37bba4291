_base_ = "../runtime.py"

method = "Joint"
stages = ["rotation", "supervised"]
model = dict(type="Joint", views=["large"], consistency=1, ramp=1)
train_dataloader = dict(batch_size=256, dataset=dict(subset="all"))
train_cfg = dict(max_epochs=200)
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.1, momentum=0.9, weight_decay=1e-4))
param_scheduler = dict(type="WarmupCosineLR", warmup=0)
