_base_ = "cifar10.py"

method = "RS+"
model = dict(type="RSPlus")
