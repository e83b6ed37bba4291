# Folders of classes, for a pretrained DINOv2: crops of whole patches of 14 px, and a short, gentle pretraining.
# A higher rate there makes the features forget what tells the novel classes apart.
_base_ = "folders.py"

data = dict(views=dict(small=dict(size=98)))
pretrain = dict(
    train_dataloader=dict(batch_size=32),
    train_cfg=dict(max_epochs=10),
    optim_wrapper=dict(optimizer=dict(lr=0.003)),
)
