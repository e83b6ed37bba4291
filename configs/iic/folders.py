# For your own data: --cfg-options data.root=FOLDER data.known=COUNT (or data.known=[cat,dog])
# With a weak backbone, or one that is briefly trained, add model.losses.inter.ramp=1.
_base_ = "../uno/folders.py"

method = "IIC"
model = dict(
    losses=dict(inter=dict(type="InterClassSKLD", weight=0.05), intra=dict(type="IntraClassSKLD", weight=0.01))
)
