_base_ = ["digits.py", "../_base_/methods/uno_generalised.py"]

method = "UNO v2 (generalised)"
data = dict(labelled_share=0.5)
model = dict(type="GeneralisedUNO")
custom_hooks = _base_.generalised_hooks
