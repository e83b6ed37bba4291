_base_ = ["../uno/cifar10.py", "../_base_/methods/iic.py"]

method = "IIC"
model = dict(losses=_base_.iic_losses)
