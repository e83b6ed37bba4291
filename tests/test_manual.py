"""The manual's commands and examples work as printed, on tiny inputs and with stand-ins for the pretrained networks.

test_extending.py runs the examples of docs/extending.md, and test_deploy.py the one that uses ONNX.
"""

import argparse
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, TINY, cfg_options, write_config, write_folders
from piles import table, write_dinov2, write_images

import mmncd
from mmncd import cli
from mmncd.engine.config import load_config
from mmncd.review.server import create_app

# In this order, each page works on what those before it have made.
WALK = ["README.md", *(f"docs/{name}.md" for name in ("inputs", "discover", "review", "tuning", "evaluate"))]
WALK += ["docs/next-photos.md", "docs/training.md", "docs/data.md", "configs/frozen/README.md"]
FOUND = [path for pattern in ("README.md", "docs/*.md", "configs/*/README.md") for path in sorted(ROOT.glob(pattern))]
# The commands of the results page record measurements, on data that is not here.
PAGES = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in FOUND if path.name != "results.md"}

PHOTOS = {"data.limit": 48, "data.canvas": 16, "data.size": 14}
SHRUNK = {
    "digits": TINY,
    "folders": PHOTOS | {"data.views.small.size": 7, "train_cfg.max_epochs": 1, "pretrain.train_cfg.max_epochs": 1},
    "frozen": PHOTOS,
}


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "bash|sh")).replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.fixture
def parser(monkeypatch):
    """The command line's own, taken just before it would parse."""

    def hand_over(self, argv):
        raise LookupError(self)

    with monkeypatch.context() as patch, pytest.raises(LookupError) as handed:
        patch.setattr(argparse.ArgumentParser, "parse_args", hand_over)
        cli.run([])
    return handed.value.args[0]


@pytest.fixture
def served(monkeypatch):
    """The statuses of the pages that `review` would have served until Ctrl-C."""
    statuses = []

    def serve(session, jobs, listener, announce):
        client = create_app(session, jobs, "secret").test_client()
        statuses.append(client.get("/?token=secret", base_url="http://127.0.0.1", follow_redirects=True).status_code)

    monkeypatch.setattr("mmncd.apis.review.serve", serve)
    return statuses


def write_what_the_reader_brings():
    write_dinov2("facebook/dinov2-small")  # a folder comes before the hub's model of its name
    write_dinov2("facebook/dino-vits16", kind="vit")
    write_images("week2", (220, 30, 30), 6)
    shutil.copytree("week2", "archive/week2")
    write_images("tomorrow", (30, 220, 30), 2)
    write_images("checked/zero", (128, 128, 128), 3)
    table("path label", {"000.png": "seven"}, "fixes.csv")
    write_folders("photos")


def shrunk(arguments):
    if arguments[0] not in ("train", "test", "benchmark"):
        return arguments
    return [*arguments, *cfg_options(SHRUNK[re.search("|".join(SHRUNK), arguments[1])[0]])]


def test_a_reader_can_follow_the_manual_from_page_to_page(served, monkeypatch):
    monkeypatch.setattr("mmncd.tuning.recipes.EPOCHS", (1, 1))
    write_what_the_reader_brings()
    for page in WALK:
        for program, *arguments in commands(page):
            if program == "mmncd":
                print(f"{page}: mmncd {shlex.join(arguments)}")
                cli.run([*shrunk(arguments), "--debug"])
        for example in blocks(page, "python"):
            if example.startswith("import mmncd"):
                exec(example, {})
    assert set(served) == {200}
    made = "inspect.html sorted/zero sure.csv tomorrow.csv model.onnx digits/found/evaluation/mislabelled.csv"
    made += " digits/trained/report.html work_dirs/mine/result/report.html work_dirs/benchmark/tables.tex"
    assert [path for path in made.split() if not Path(path).exists()] == []


def test_no_page_with_commands_is_left_out():
    assert {page for page in PAGES if commands(page)} == {*WALK, "docs/extending.md"}


def test_the_commands_that_cannot_run_here_parse(parser):
    others = [words for page in PAGES for words in commands(page) if words[0] != "mmncd"]
    for program, *arguments in others:
        if program == "make":
            assert re.search(rf"(?m)^{arguments[0]}:", (ROOT / "Makefile").read_text())
        elif program == "torchrun":
            is_script = arguments[2] == "tools/train.py"
            parsed = parser.parse_args(["train", *arguments[3:]] if is_script else arguments[4:])
            assert not is_script or load_config(ROOT / parsed.config, cli._parse_options(parsed.cfg_options))
        else:
            assert [program, *arguments] == ["pip", "install", "."]


def test_the_options_and_configs_in_the_text_exist(parser):
    (subcommands,) = [action.choices for action in parser._actions if action.choices]
    options = {name for command in subcommands.values() for name in command._option_string_actions}
    methods = "|".join(path.parent.name for path in ROOT.glob("configs/*/README.md"))
    for page, text in PAGES.items():
        for span in re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.DOTALL)):
            if not span.startswith("pip "):
                assert set(re.findall(r"(?<!\S)--[\w-]+", span)) <= options, f"{page}: {span}"
            if re.fullmatch(rf"({methods})/\w+", span):
                assert mmncd.config_path(span)


@pytest.mark.parametrize("page", ["docs/data.md", "docs/mmpretrain.md", "docs/training.md"])
def test_the_examples_of_configs_load(page):
    for example in blocks(page, "python"):
        load_config(write_config(example, base="iic/folders"))
