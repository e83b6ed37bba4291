_base_ = ["../_base_/data/pets.py", "../_base_/methods/frozen.py"]

data = dict(labelled_share=0.5, size=224, centre=1)
