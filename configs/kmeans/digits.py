_base_ = ["../_base_/data/digits.py", "../_base_/methods/kmeans.py"]

model = dict(backbone=dict(_delete_=True, type="SmallConvNet", widths=(32, 64, 128), strides=(2, 2, 2)))
