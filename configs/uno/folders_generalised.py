# For your own photos, from DINOv2: --cfg-options data.labelled=KNOWN data.unlabelled=PILE
_base_ = ["folders_dinov2.py", "../_base_/methods/uno_generalised.py"]

method = "UNO v2 (generalised, DINOv2)"
data = dict(labelled_share=0.5)
model = dict(type="GeneralisedUNO")
custom_hooks = _base_.generalised_hooks
