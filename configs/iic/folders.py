# For your own data: --cfg-options data.root=FOLDER data.known=COUNT (or data.known=[cat,dog])
_base_ = ["../uno/folders.py", "../_base_/methods/iic.py"]

method = "IIC"
model = dict(losses=_base_.iic_losses)
