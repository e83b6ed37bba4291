# The similarity prediction network of KCL and MCL.
similarity = dict(
    model=dict(type="Similarity", views=["single"]),
    train_dataloader=dict(batch_size=100, dataset=dict(subset="labelled"), sampler=dict(type="ClassBalancedSampler")),
    train_cfg=dict(max_epochs=50),
    optim_wrapper=dict(optimizer=dict(type="Adam", lr=1e-3)),
    param_scheduler=dict(type="StepDecayLR", shares=[0.6, 0.8]),
)
