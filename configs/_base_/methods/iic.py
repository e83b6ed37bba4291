# IIC's two terms, with the paper's α and β. A config lays them over a method as `model.losses`.
# α ramps up over the run, as a constant one can fix the first, random clusters. It is constant only while the rest of
# the config has the digest under `constant_inter_weight_in`, which the paper's recipes give. A `ramp` overrules both.
iic_losses = dict(inter=dict(type="InterClassSKLD", weight=0.05), intra=dict(type="IntraClassSKLD", weight=0.01))
