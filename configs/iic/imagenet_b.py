_base_ = ["../uno/imagenet_b.py", "../_base_/methods/iic.py"]

method = "IIC"
constant_inter_weight_in = "5c4358fbb543"
model = dict(head=dict(num_heads=2), losses=_base_.iic_losses)
