_base_ = ["cifar100_20.py", "../_base_/methods/iic.py"]

method = "rKD + IIC"
_base_.iic_losses.inter.weight = 0.02
model = dict(losses=_base_.iic_losses)
