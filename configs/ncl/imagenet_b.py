_base_ = "../rs/imagenet_b.py"

method = "NCL"
model = dict(type="NCL", queue_size=3000)
