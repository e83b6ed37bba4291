_base_ = ["../uno/cifar10_cpu.py", "../_base_/methods/iic.py"]

method = "IIC (CPU)"
_base_.iic_losses.inter.ramp = 1
model = dict(losses=_base_.iic_losses)
