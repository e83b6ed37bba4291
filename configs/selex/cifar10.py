_base_ = ["../_base_/data/cifar10.py", "../_base_/data/generalised.py", "../_base_/methods/selex.py"]

data = _base_.generalised
model = dict(smoothing=0.5, temperature=0.15)
train_cfg = dict(max_epochs=20)
