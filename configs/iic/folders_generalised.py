# For your own photos, from DINOv2: --cfg-options data.labelled=KNOWN data.unlabelled=PILE
_base_ = ["../uno/folders_generalised.py", "../_base_/methods/iic.py"]

method = "IIC (generalised, DINOv2)"
model = dict(losses=_base_.iic_losses)
