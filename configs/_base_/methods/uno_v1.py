_base_ = "uno.py"

method = "UNO v1"
model = dict(type="UNOv1", views=["uno1"])
train_dataloader = dict(batch_size=256)
train_cfg = dict(max_epochs=200)
optim_wrapper = dict(optimizer=dict(lr=0.1, weight_decay=1e-4))
