"""The code in docs/extending.md works as printed."""

import re
from pathlib import Path

import pytest
from helpers import ROOT, cfg_options
from methods.walking import tiny

from mmncd import cli
from mmncd.engine.config import load_config
from mmncd.files.saved import read_saved

PAGE = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
TERMS = {"longer.py": "loss_inter", "confident_digits.py": "loss_entropy", "agreement_digits.py": "loss_agree"}


@pytest.mark.parametrize("config", re.findall(r"^mmncd train (\S+)$", PAGE, re.MULTILINE))
def test_an_example_trains(config):
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(code)
    load_config(config)  # puts this folder on the path
    options = {key: value for key, value in tiny(config).items() if key not in ("custom_hooks", "model.backbone")}
    cli.run(["train", config, "--work-dir", "run", *cfg_options(options)])
    assert read_saved(Path("run/final.pth"))["history"][-1][TERMS[config]] != 0
