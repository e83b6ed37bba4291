_base_ = "cifar100_50.py"

method = "RS+"
model = dict(type="RSPlus", consistency=25)
train_dataloader = dict(batch_size=256)
train_cfg = dict(max_epochs=400)
