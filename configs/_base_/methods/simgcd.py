_base_ = "gcd.py"

method = "SimGCD"
model = dict(type="SimGCD", entropy_weight=1)
optim_wrapper = dict(paramwise_cfg=dict(bias_decay_mult=0, norm_decay_mult=0, flat_decay_mult=0))
