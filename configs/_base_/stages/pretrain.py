# Supervised training on the known classes, as UNO and IIC have it.
pretrain = dict(
    model=dict(type="Supervised", views=["large"]),
    train_dataloader=dict(batch_size=256, dataset=dict(subset="labelled")),
    train_cfg=dict(max_epochs=200),
    optim_wrapper=dict(optimizer=dict(type="SGD", lr=0.1, momentum=0.9, weight_decay=1e-4)),
    param_scheduler=dict(type="WarmupCosineLR", warmup=10),
)
