# Training a linear known head and the backbone's last stage, as RS has it.
supervised = dict(
    model=dict(type="Supervised", views=["single"], linear=True, temperature=1, last_stage_only=True),
    train_dataloader=dict(batch_size=128, dataset=dict(subset="labelled")),
    train_cfg=dict(max_epochs=100),
    optim_wrapper=dict(optimizer=dict(type="SGD", lr=0.1, momentum=0.9, weight_decay=1e-4)),
    param_scheduler=dict(type="StepDecayLR", shares=[tenth / 10 for tenth in range(1, 10)], factor=0.5),
)
