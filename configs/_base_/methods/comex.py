_base_ = "uno.py"

method = "ComEx"
model = dict(type="ComEx", views=["uno1"])
train_dataloader = dict(batch_size=256)
train_cfg = dict(max_epochs=200)
optim_wrapper = dict(optimizer=dict(lr=0.2))
