_base_ = "../runtime.py"

method = "UNO v2"
stages = ["pretrain"]
model = dict(type="UNO", views=["large", "small"], head=dict(type="DualHead", num_heads=4, overcluster=3))
custom_hooks = [dict(type="SinkhornHook", epsilon=0.05, iterations=3)]
train_dataloader = dict(batch_size=512, dataset=dict(subset="all"))
train_cfg = dict(max_epochs=500)
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.4, momentum=0.9, weight_decay=1.5e-4))
param_scheduler = dict(type="WarmupCosineLR", warmup=10)
