"""The package as a whole: its layers, its command line and its wheel."""

import ast
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT, TINY, cfg_options, run
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

import mmncd
from mmncd import UserError, cli

# Each part may import those on the lines below it.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"__init__", "console"},
    {"apis", "plugin"},
    {"review"},
    {"views"},
    {"project"},
    {"tuning"},
    {"embedding", "evaluation"},
    {"engine"},
    {"methods", "data"},
    {"models"},
    {"discovery", "pretrained", "listings"},
    {"ops", "files"},
    {"registry", "structures", "locations", "devices"},
    {"compat"},
    {"errors"},
]


def imported_parts(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape this test"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    parts = {f"{name}.".split(".")[1] for name in names if name.split(".")[0] == "mmncd"}
    return {part if any(part in layer for layer in LAYERS) else "__init__" for part in parts}


def test_imports_point_one_way():
    depth = {part: number for number, parts in enumerate(LAYERS) for part in parts}
    for path in (ROOT / "mmncd").rglob("*.py"):
        part = path.relative_to(ROOT / "mmncd").parts[0].removesuffix(".py")
        for imported in imported_parts(path.read_text()):
            assert imported == part or depth[imported] > depth[part], f"{path} imports {imported}"


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("import os, mmncd.apis.training as training", "apis"),
        ("from mmncd.apis import training", "apis"),
        ("from mmncd import apis", "apis"),
        ("def late():\n    import mmncd.apis", "apis"),
        ("from mmncd import train", "__init__"),
        ("import mmncd", "__init__"),
    ],
)
def test_every_form_of_import_is_seen(line, part):
    assert imported_parts(line) == {part}


def test_the_bounds_leave_out_what_does_not_work():
    call = next(
        node for node in ast.walk(ast.parse((ROOT / "setup.py").read_text())) if getattr(node, "keywords", None)
    )
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    pythons = SpecifierSet(ast.literal_eval(given["python_requires"]))
    needs = {need.name: need.specifier for need in map(Requirement, ast.literal_eval(given["install_requires"]))}
    assert list(pythons.filter(["3.10", "3.11", "3.12", "3.14"])) == ["3.11", "3.12"]
    assert "0.36.0" not in needs["huggingface_hub"]


def test_editors_see_the_public_names_that_programs_get():
    block = next(node for node in ast.parse(Path(mmncd.__file__).read_text()).body if isinstance(node, ast.If))
    typed = {alias.name: line.module for line in block.body for alias in line.names}
    assert typed == {name: getattr(mmncd, name).__module__ for name in mmncd.__all__}


def test_help_does_not_import_torch():
    result = run([sys.executable, "-X", "importtime", "-m", "mmncd", "--help"])
    assert all(name in result.stdout for name in ("train", "test", "discover", "review", "refit", "predict", "deploy"))
    assert "argparse" in result.stderr
    assert "torch" not in result.stderr


def test_a_mistake_gets_one_line_and_debug_gets_the_traceback(capsys):
    with pytest.raises(SystemExit) as stop:
        cli.run(["train", "iic/digit"])
    assert stop.value.code == 1
    assert capsys.readouterr().err == "Error: There is no config iic/digit. Did you mean iic/digits?\n"
    with pytest.raises(UserError):
        cli.run(["train", "iic/digit", "--debug"])


def test_a_server_without_libgl_is_told_the_remedy():
    Path("cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    result = run([sys.executable, "-m", "mmncd", "train", "iic/digits"])
    assert result.returncode == 1
    assert "libGL" in result.stderr
    assert "opencv-python-headless" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.processes
def test_the_wheel_holds_the_configs_and_trains_outside_the_checkout():
    for folder in ("mmncd", "configs"):
        shutil.copytree(ROOT / folder, f"source/{folder}")
    for file in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, "source")
    built = run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", "source"])
    assert built.returncode == 0, built.stderr
    zipfile.ZipFile(next(Path("dist").iterdir())).extractall("site")
    shipped = {path.name for path in Path("site/mmncd").rglob("*")}
    assert {path.name for path in ROOT.glob("mmncd/*/page/*.*")} | {"py.typed"} <= shipped
    assert "metafile.yml" in shipped
    assert Path(f"site/mmncd-{mmncd.__version__}.dist-info").is_dir()
    script = "import mmncd.cli; print(mmncd.config_path('iic/digits')); mmncd.cli.main()"
    arguments = [sys.executable, "-c", script, "train", "iic/digits", *cfg_options(TINY)]
    result = run(arguments, env=os.environ | {"PYTHONPATH": "site"})
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(str(Path("site/mmncd/configs/iic/digits.py").resolve()))
    assert Path("work_dirs/iic/digits/metrics.json").exists()
