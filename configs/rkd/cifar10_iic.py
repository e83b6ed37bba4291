_base_ = ["cifar10.py", "../_base_/methods/iic.py"]

method = "rKD + IIC"
model = dict(losses=_base_.iic_losses)
