_base_ = ["../uno/digits_generalised.py", "../_base_/methods/iic.py"]

method = "IIC (generalised)"
model = dict(losses=_base_.iic_losses)
