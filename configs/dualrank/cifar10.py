_base_ = "../rs/cifar10.py"

method = "DualRank"
model = dict(type="DualRank")
