_base_ = ["../_base_/data/digits.py", "../_base_/methods/kmeans.py"]

model = dict(backbone=dict(_delete_=True, type="SmallConvNet"))
