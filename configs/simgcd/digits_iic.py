_base_ = ["digits.py", "../_base_/methods/iic.py"]

method = "SimGCD + IIC"
model = dict(losses=_base_.iic_losses)
