_base_ = "../runtime.py"

method = "k-means"
stages = ["rotation", "supervised"]
model = dict(type="KMeans", views=["single"])
train_dataloader = dict(batch_size=128, dataset=dict(subset="unlabelled"))
train_cfg = dict(max_epochs=1)
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0))  # `refresh` places the centres; the epoch only logs the inertia
