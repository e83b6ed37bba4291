_base_ = ["../uno/digits.py", "../_base_/methods/iic.py"]

method = "IIC"
constant_inter_weight_in = "9ec1eca9cef0"
model = dict(losses=_base_.iic_losses)
