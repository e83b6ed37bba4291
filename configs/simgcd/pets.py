_base_ = ["../_base_/data/pets.py", "../_base_/data/generalised.py", "../_base_/methods/simgcd.py"]

data = _base_.generalised
