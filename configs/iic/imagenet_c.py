_base_ = ["../uno/imagenet_c.py", "../_base_/methods/iic.py"]

method = "IIC"
model = dict(head=dict(num_heads=2), losses=_base_.iic_losses)
