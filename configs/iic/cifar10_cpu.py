_base_ = ["../uno/cifar10_cpu.py", "../_base_/methods/iic.py"]

method = "IIC (CPU)"
model = dict(losses=_base_.iic_losses)
