_base_ = ["../uno/imagenet_c.py", "../_base_/methods/iic.py"]

method = "IIC"
constant_inter_weight_in = "dc9a8110d239"
model = dict(head=dict(num_heads=2), losses=_base_.iic_losses)
