# On the features of UNO's and IIC's pretraining. With stages=[], on those of DINOv2 as it comes.
_base_ = ["../_base_/data/folders_dinov2.py", "../_base_/methods/kmeans.py"]

method = "k-means (DINOv2)"
stages = ["pretrain"]
model = dict(cosine=True, backbone=dict(_delete_=True, type="HubBackbone", name="facebook/dinov2-small", tune_blocks=1))
