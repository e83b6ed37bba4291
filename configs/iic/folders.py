# For your own data: --cfg-options data.root=FOLDER data.known=COUNT (or data.known=[cat,dog])
# With a weak backbone, or one that is briefly trained, add model.losses.inter.ramp=1.
_base_ = ["../uno/folders.py", "../_base_/methods/iic.py"]

method = "IIC"
model = dict(losses=_base_.iic_losses)
