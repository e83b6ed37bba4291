_base_ = ["../uno/cars.py", "../_base_/methods/iic.py"]

method = "IIC (DINOv2)"
_base_.iic_losses.inter.ramp = 1
model = dict(losses=_base_.iic_losses)
