_base_ = "rs.py"

stages = ["supervised"]
model = dict(backbone=dict(type="mmpretrain.ResNet"), consistency=10, ramp=50 / 90)
train_dataloader = dict(batch_size=512, num_workers=8, sampler=dict(type="MixedBatchSampler", unlabelled_share=0.25))
train_cfg = dict(max_epochs=90, val_interval=10)
param_scheduler = dict(shares=[1 / 3, 2 / 3])
