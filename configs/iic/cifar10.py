_base_ = ["../uno/cifar10.py", "../_base_/methods/iic.py"]

method = "IIC"
constant_inter_weight_in = "f9b90798ae75"
model = dict(losses=_base_.iic_losses)
