_base_ = ["../uno/cifar100_50.py", "../_base_/methods/iic.py"]

method = "IIC"
constant_inter_weight_in = "13077b8b9753"
model = dict(losses=_base_.iic_losses)
