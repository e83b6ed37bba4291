_base_ = "uno_imagenet.py"

method = "UNO v1"
model = dict(type="UNOv1", views=["uno1"], head=dict(num_heads=3, overcluster=3))
optim_wrapper = dict(optimizer=dict(lr=0.02, weight_decay=1e-4))
param_scheduler = dict(floor=0.001)
