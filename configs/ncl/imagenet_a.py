_base_ = "../rs/imagenet_a.py"

method = "NCL"
model = dict(type="NCL", queue_size=3000)
