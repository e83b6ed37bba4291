_base_ = "../rs/imagenet_c.py"

method = "NCL"
model = dict(type="NCL", queue_size=3000)
