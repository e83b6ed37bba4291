_base_ = "uno_imagenet.py"

method = "ComEx"
model = dict(type="ComEx", views=["uno1"], batch_experts=False, head=dict(overcluster=3))
