_base_ = ["../_base_/data/cifar10.py", "../_base_/methods/uno.py"]

model = dict(head=dict(overcluster=10))
