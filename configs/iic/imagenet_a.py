_base_ = ["../uno/imagenet_a.py", "../_base_/methods/iic.py"]

method = "IIC"
constant_inter_weight_in = "907c1fbe9b3b"
model = dict(head=dict(num_heads=2), losses=_base_.iic_losses)
