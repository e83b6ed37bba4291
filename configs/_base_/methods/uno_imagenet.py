_base_ = "uno.py"

recipe_processes = 2
sync_bn = "torch"
model = dict(backbone=dict(type="mmpretrain.ResNet"), head=dict(overcluster=4))
train_dataloader = dict(batch_size=256, num_workers=8, sampler=dict(type="MixedBatchSampler", unlabelled_share=0.5))
train_cfg = dict(max_epochs=60, val_interval=10)
optim_wrapper = dict(optimizer=dict(lr=0.2))
param_scheduler = dict(warmup=5)
