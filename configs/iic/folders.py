# For your own data: --cfg-options data.root=FOLDER data.known=COUNT (or data.known=[cat,dog])
_base_ = "../uno/folders.py"

method = "IIC"
model = dict(
    losses=dict(inter=dict(type="InterClassSKLD", weight=0.05), intra=dict(type="IntraClassSKLD", weight=0.01))
)
