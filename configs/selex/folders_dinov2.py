# For your own data, from DINOv2: --cfg-options data.root=FOLDER data.known=COUNT (or data.known=[cat,dog])
_base_ = ["../_base_/data/folders.py", "../_base_/methods/selex.py"]

method = "SelEx (DINOv2)"
data = dict(labelled_share=0.5)
model = dict(views=["weak"], backbone=dict(name="facebook/dinov2-small"), level_epochs=4)
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=30)
optim_wrapper = dict(optimizer=dict(lr=0.05))
