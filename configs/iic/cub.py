_base_ = ["../uno/cub.py", "../_base_/methods/iic.py"]

method = "IIC (DINOv2)"
model = dict(losses=_base_.iic_losses)
