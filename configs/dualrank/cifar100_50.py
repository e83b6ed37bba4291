_base_ = "../rs/cifar100_50.py"

method = "DualRank"
model = dict(type="DualRank")
