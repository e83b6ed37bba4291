_base_ = ["../uno/cars.py", "../_base_/methods/iic.py"]

method = "IIC (DINOv2)"
model = dict(losses=_base_.iic_losses)
