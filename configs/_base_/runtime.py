# What every method shares.
default_scope = "mmncd"
randomness = dict(seed=0)
env_cfg = dict(cudnn_benchmark=True)
log_level = "WARNING"  # of MMEngine's own logger
stages_dir = "work_dirs/stages"  # earlier stages live here, shared by all configs
recipe_processes = 1  # a stage's total batch is its batch_size times this, however many processes share it

# The backbone of every stage. As in torchvision, each BatchNorm starts at weight 1.
model = dict(backbone=dict(type="mmpretrain.ResNet_CIFAR", depth=18, zero_init_residual=False))

val_dataloader = dict(batch_size=256)
val_evaluator = dict(type="DiscoveryAccuracy")
visualizer = dict(type="Visualizer", vis_backends=[dict(type="LocalVisBackend")])
default_hooks = dict(
    runtime_info=None,
    timer=None,
    logger=dict(type="ProgressHook"),
    checkpoint=dict(type="SafeCheckpointHook"),
    refresh=dict(type="RefreshHook"),
    skipped=dict(type="SkippedFilesHook"),
)
