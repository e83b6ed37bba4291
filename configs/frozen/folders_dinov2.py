# For your own data: --cfg-options data.root=FOLDER data.known=COUNT (or data.known=[cat,dog])
_base_ = ["../_base_/data/folders.py", "../_base_/methods/frozen.py"]

data = dict(labelled_share=0.5, centre=1)
