# IIC's two terms, with the paper's α and β. A config lays them over a method as `model.losses`.
iic_losses = dict(inter=dict(type="InterClassSKLD", weight=0.05), intra=dict(type="IntraClassSKLD", weight=0.01))
