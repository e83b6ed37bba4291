_base_ = ["cifar100_50.py", "../_base_/methods/iic.py"]

method = "rKD + IIC"
model = dict(losses=_base_.iic_losses)
