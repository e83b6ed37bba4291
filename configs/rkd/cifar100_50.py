_base_ = "../uno/cifar100_50.py"

method = "rKD"
model = dict(type="RKD", head=dict(overcluster=0))
