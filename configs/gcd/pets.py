_base_ = ["../_base_/data/pets.py", "../_base_/data/generalised.py", "../_base_/methods/gcd.py"]

data = _base_.generalised
