# Telling rotations apart, on all training images and without labels, as RS has it.
rotation = dict(
    model=dict(type="Rotation", views=["single"]),
    train_dataloader=dict(batch_size=128, dataset=dict(subset="all")),
    train_cfg=dict(max_epochs=200),
    optim_wrapper=dict(optimizer=dict(type="SGD", lr=0.1, momentum=0.9, nesterov=True, weight_decay=5e-4)),
    param_scheduler=dict(type="StepDecayLR", shares=[0.3, 0.6, 0.8], factor=0.2),
)
