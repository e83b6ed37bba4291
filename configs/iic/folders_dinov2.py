# For your own data, from DINOv2: --cfg-options data.root=FOLDER data.known=COUNT (or data.known=[cat,dog])
_base_ = ["../uno/folders_dinov2.py", "../_base_/methods/iic.py"]

method = "IIC (DINOv2)"
model = dict(losses=_base_.iic_losses)
