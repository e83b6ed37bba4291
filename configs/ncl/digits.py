_base_ = ["../_base_/data/digits.py", "../_base_/methods/rs.py"]

method = "NCL"
model = dict(
    type="NCL",
    backbone=dict(_delete_=True, type="SmallConvNet", widths=(32, 64, 128), strides=(2, 2, 2)),
    views=["large"],
    consistency=5,
    ramp=0.25,
    threshold=0.88,
    queue_size=300,
    easy_negatives=20,
    hard_negatives=50,
)
train_dataloader = dict(batch_size=64)
train_cfg = dict(max_epochs=25)
