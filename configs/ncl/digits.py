_base_ = "../rs/digits.py"

method = "NCL"
model = dict(type="NCL", queue_size=300, easy_negatives=20, hard_negatives=50)
