_base_ = "../uno/cifar10.py"

method = "rKD"
model = dict(type="RKD", head=dict(overcluster=0))
