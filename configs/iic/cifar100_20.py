_base_ = ["../uno/cifar100_20.py", "../_base_/methods/iic.py"]

method = "IIC"
_base_.iic_losses.inter.weight = 0.02
model = dict(losses=_base_.iic_losses)
