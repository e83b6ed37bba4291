_base_ = ["../_base_/data/cifar100_20.py", "../_base_/methods/uno.py"]

model = dict(head=dict(overcluster=5))
