_base_ = ["../uno/cifar100_20.py", "../_base_/methods/iic.py"]

method = "IIC"
constant_inter_weight_in = "5fb03f14a454"
_base_.iic_losses.inter.weight = 0.02
model = dict(losses=_base_.iic_losses)
