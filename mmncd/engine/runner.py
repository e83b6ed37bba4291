"""MMEngine's Runner, on the device that the user chose."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any
from uuid import uuid4

from mmengine.config import Config
from mmengine.model import convert_sync_batchnorm, revert_sync_batchnorm
from mmengine.runner import Runner
from torch import nn

from mmncd.devices import current_device
from mmncd.engine.processes import bare_model
from mmncd.files.saved import read_saved
from mmncd.pretrained.weights import load_all
from mmncd.registry import MODEL_WRAPPERS


class DeviceRunner(Runner):
    """A stock Runner always takes the device that MMEngine found on import, and lets weights that do not fit pass."""

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        device = current_device()
        model.to(device)
        if not (self.distributed and device.type == "cuda"):  # some of MMPreTrain's necks synchronise by default
            model = revert_sync_batchnorm(model)
        if not self.distributed:
            return model
        if sync_bn := self.cfg.get("sync_bn"):
            model = convert_sync_batchnorm(model, sync_bn)
        defaults = {"type": "MMDistributedDataParallel", "device_ids": [device] if device.type == "cuda" else None}
        return MODEL_WRAPPERS.build(defaults | dict(model_wrapper_cfg or {}), default_args={"module": model})

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        saved = read_saved(Path(filename))
        load_all(bare_model(self), saved["state_dict"], "config's model")
        return saved


def build_runner(cfg: Mapping[str, Any]) -> Runner:
    # Runners of one name would share a logger and a visualiser.
    cfg = {**deepcopy(cfg), "experiment_name": uuid4().hex}
    filename = "expanded_train.py" if "train_cfg" in cfg else "expanded_test.py"  # the Runner dumps its config there
    config = Config(cfg, cfg_text=" ", filename=filename, format_python_code=False)  # yapf is slow
    runner = DeviceRunner.from_cfg(config)
    # Under a paramwise_cfg, MMEngine warns of every frozen weight: 160 lines for a ViT.
    runner.logger.addFilter(lambda record: not str(record.msg).endswith("since its requires_grad=False"))
    return runner
