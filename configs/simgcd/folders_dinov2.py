# For your own data, from DINOv2: --cfg-options data.root=FOLDER data.known=COUNT (or data.known=[cat,dog])
_base_ = ["../_base_/data/folders.py", "../_base_/methods/simgcd.py"]

method = "SimGCD (DINOv2)"
data = dict(labelled_share=0.5)
model = dict(views=["weak"], backbone=dict(name="facebook/dinov2-small"), warmup=5, entropy_weight=4)
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=30)
# In a run of a few hundred steps, the paper's rate and entropy weight leave the new images in known classes.
optim_wrapper = dict(optimizer=dict(lr=0.01))
