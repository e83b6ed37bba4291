_base_ = "../rs/cifar10.py"

method = "NCL"
model = dict(type="NCL", easy_negatives=0)  # the authors advise against hard negatives here
