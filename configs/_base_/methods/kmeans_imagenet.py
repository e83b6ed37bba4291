_base_ = "kmeans.py"

stages = ["supervised"]
model = dict(backbone=dict(type="mmpretrain.ResNet"))
