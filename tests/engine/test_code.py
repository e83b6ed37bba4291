"""A stage is reused only if the same code made it."""

import importlib
import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import ROOT, TINY, cfg_options, run, train

from mmncd import UserError
from mmncd.engine.code import describe_code

FILES = {
    "own_net.py": '''
"""A network."""
import own_parts.scales as scales
from own_parts.maths import *
from mmncd.models import SmallConvNet
from mmncd.registry import MODELS

OPTIONS = dict(shift=0)
OPTIONS.update(power=1)

def listed(function):
    OPTIONS["last"] = function

@listed
def last(x):
    return x + 0

@MODELS.register_module(force=True)
class OwnBlock(SmallConvNet):
    depth = 5

@MODELS.register_module(force=True)
class OwnLoss(SmallConvNet):
    weight = 7

@MODELS.register_module(force=True)
class OwnNet(SmallConvNet):
    def forward(self, images):
        """Features."""
        assert MODELS.get("OwnBlock")
        from own_parts.late import ONE
        return squash(super().forward(images)) ** OPTIONS["power"] * scales.SCALE * ONE  # a comment

def unused():
    return 1
''',
    "own_parts/maths.py": "from .inner import twice\ndef squash(x):\n    return twice(x).tanh()\ndef other(): return 1",
    "own_parts/inner.py": "def twice(x):\n    return 2 * x",
    "own_parts/scales.py": "SCALE = 1",
    "own_parts/late.py": "ONE = 1",
}
OWN = {"model.backbone.type": "OwnNet"}


@pytest.fixture
def load(monkeypatch):
    """Writes the user's files, with one edit, and imports them as a new process would."""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("own_parts").mkdir()

    def load(old="", new=""):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            Path(name).write_text(text.replace(old, new))
        for name in [name for name in sys.modules if name.startswith("own_")]:
            del sys.modules[name]
        importlib.invalidate_caches()
        importlib.import_module("own_parts.late")
        return importlib.import_module("own_net").OwnNet

    return load


@pytest.mark.parametrize(
    ("old", "new", "edited"),
    [
        ("* ONE", "* 2 * ONE", ["own_net"]),
        ("power=1", "power=2", ["own_net"]),
        ("x + 0", "x + 1", ["own_net"]),
        ("depth = 5", "depth = 6", ["own_net"]),
        ("weight = 7", "weight = 8", []),
        ("tanh", "sigmoid", ["own_parts.maths"]),
        ("2 * x", "3 * x", ["own_parts.inner"]),
        ("SCALE = 1", "SCALE = 0", ["own_parts.scales"]),
        ("ONE = 1", "ONE = 0", ["own_parts.late"]),
        ("a comment", "another", []),
        ("Features.", "Maps.", []),
        ("return 1", "return 2", []),
    ],
)
def test_only_an_edit_of_what_a_component_uses_counts(old, new, edited, load):
    before = describe_code([load()])
    assert describe_code([load(old, new)]).edited_since(before) == edited


@pytest.mark.parametrize("edit", [("* x", "+ x"), ("shift=1", "shift=2"), ("SCALE = 2", "SCALE = 3"), ("- 1", "- 2")])
def test_a_class_from_a_notebook_counts_by_its_bytecode(edit):
    text = "SCALE = 2\ndef helper(x): return x - 1\nclass Base:\n def f(self, x, shift=1): return helper(SCALE * x)"

    def defined(text):
        exec(f"{text}\nclass Net(Base): pass", cell := {"__name__": "notebook"})
        return describe_code([cell["Net"]])

    assert defined(text).edited_since(defined(text)) == []
    assert defined(text.replace(*edit)).edited_since(defined(text)) == ["notebook"]


def stages():
    return len(list(Path("work_dirs/stages").iterdir()))


def test_an_edited_backbone_gets_a_new_stage_and_the_old_one_stays_for_the_old_code(load):
    load()
    first = train("first", OWN)
    load("SCALE = 1", "SCALE = 0.5")
    with pytest.raises(UserError, match=r"other code made: own_parts\.scales changed"):
        train("first", OWN)
    train("second", OWN)
    assert stages() == 2
    load("a comment", "another")
    assert (train("third", OWN), train("first", OWN), stages()) == (first, first, 2)
    load("tanh()", "tanh().clone()")
    assert (train("first", OWN | {"accept_edits": True}), train("first", OWN)) == (first, first)


def test_an_edited_metric_scores_the_run_again(load):
    for images in (1, 2):
        Path("own_metric.py").write_text(
            "from plugins import METRICS, CountsImages\n@METRICS.register_module(force=True)\n"
            f"class OwnMetric(CountsImages):\n    def compute_metrics(self, results): return dict(images={images})"
        )
        load()
        importlib.import_module("own_metric")
        assert train(options={"val_evaluator.type": "OwnMetric"}) == {"images": images}


@pytest.mark.processes
def test_mmncds_own_code_counts_until_it_is_upgraded():
    for folder in ("mmncd", "configs"):
        shutil.copytree(ROOT / folder, folder)

    def after(file, old, new, work_dir):
        Path(file).write_text(Path(file).read_text().replace(old, new))
        arguments = [sys.executable, "-m", "mmncd", "train", "iic/digits", "--work-dir", work_dir, *cfg_options(TINY)]
        ended = run(arguments, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
        return ended.stdout + ended.stderr

    assert "Training the pretrain" in after("mmncd/cli.py", "", "", "first")
    assert "Reusing the finished pretrain" in after("mmncd/ops/skld.py", "/ 2", "/ 3", "second")
    assert "other code made: mmncd.ops.skld" in after("mmncd/cli.py", "", "", "first")
    assert "Training the pretrain" in after("mmncd/methods/supervised.py", "/ self.temp", "* self.temp", "third")
    assert "Reusing the finished discovery" in after(
        "mmncd/__init__.py", '__version__ = "', '__version__ = "9', "first"
    )
