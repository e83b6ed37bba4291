_base_ = "../rs/cifar100_20.py"

method = "DualRank"
model = dict(type="DualRank")
