_base_ = "../rs/digits.py"

method = "DualRank"
model = dict(type="DualRank", num_parts=256, queue_size=256)
