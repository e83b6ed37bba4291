_base_ = ["../_base_/data/cifar100_20.py", "../_base_/methods/frozen.py"]

data = dict(labelled_share=0.5, size=224)
