_base_ = ["../uno/digits.py", "../_base_/methods/iic.py"]

method = "IIC"
model = dict(losses=_base_.iic_losses)
