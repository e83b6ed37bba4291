_base_ = ["../_base_/data/aircraft.py", "../_base_/data/generalised.py", "../_base_/methods/selex.py"]

data = _base_.generalised
model = dict(temperature=0.5, backbone=dict(tune_blocks=3))
