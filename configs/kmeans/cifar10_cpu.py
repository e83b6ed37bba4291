# k-means on the pretraining of ../uno/cifar10_cpu.py.
_base_ = "../uno/cifar10_cpu.py"

method = "k-means (CPU)"
model = dict(_delete_=True, type="KMeans", backbone=_base_.model.backbone, views=["one_crop"], cosine=True)
custom_hooks = []
train_dataloader = dict(_delete_=True, batch_size=128, dataset=dict(subset="unlabelled"))
train_cfg = dict(max_epochs=1)
optim_wrapper = dict(_delete_=True, optimizer=dict(type="SGD", lr=0))
param_scheduler = None
