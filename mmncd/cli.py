"""The command line. It only parses; PyTorch is imported once a command runs."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import mmncd
from mmncd.compat import require_opencv
from mmncd.console import exit_on_signals, interrupt_on_signals, plain_messages
from mmncd.errors import UserError

Commands = argparse._SubParsersAction

LISTINGS = "a table, or boxes from an annotation tool or a detector"
_METHODS = "prototypes or kmeans on the frozen network, or iic or selex, which tune it"
_PATHS = ("data.root", "data.labelled", "data.unlabelled", "work_dir", "stages_dir", "load_from", "model.backbone.name")


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command as the whole purpose of this process."""
    exit_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console in cp1252 cannot show every class name
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # idle threads spin for 2^18 cycles, and not for 2^26
    run(argv)


def run(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="mmncd", description="Find the new classes among unlabelled images.")
    parser.add_argument("--version", action="version", version=f"mmncd {mmncd.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for_photos = (
        _add_discover,
        _add_review,
        _add_refit,
        _add_export,
        _add_predict,
        _add_evaluate,
        _add_deploy,
        _add_upkeep,
    )
    for add_command in (_add_sample, _add_inspect, *for_photos, _add_train, _add_test, _add_benchmark):
        add_command(commands)
    args = parser.parse_args(argv)
    with plain_messages(args.debug):
        if args.imports or args.command in ("train", "test", "benchmark"):  # the others may do without MMEngine
            require_opencv()
        for module in args.imports:
            _import_users_module(module)
        if (
            args.command in ("discover", "refit", "predict")
            and int(os.environ.get("WORLD_SIZE", 1)) > 1
            and "RANK" in os.environ
        ):
            from mmncd.embedding.team import run_as_team

            run_as_team(lambda device: args.action(argparse.Namespace(**vars(args) | dict(device=device))), args.device)
        else:
            args.action(args)


def _add_sample(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        mmncd.sample(args.folder)

    parser = _command(commands, "sample", "write a small known folder and a pile, to try mmncd on", action)
    parser.add_argument("folder", metavar="DIR", help="a new or empty folder")


def _add_inspect(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        names = ("pile", "path_column", "label_column")
        mmncd.inspect(args.input, args.out, **{name: getattr(args, name) for name in names})

    parser = _command(commands, "inspect", "show how an input is read, with a contact sheet of each class", action)
    parser.add_argument("input", metavar="INPUT", help=f"a folder, {LISTINGS}")
    parser.add_argument("--out", default="inspect.html", metavar="FILE.html", help="default: %(default)s")
    parser.add_argument("--pile", action="store_true", help="read it as a pile, even if it has classes")
    _add_columns(parser)


def _add_discover(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        known, pile = (None, args.known) if args.pile is None else (args.known, args.pile)
        names = (
            "num_new",
            "all_new",
            "method",
            "backbone",
            "size",
            "overwrite",
            "device",
            "path_column",
            "label_column",
        )
        mmncd.discover(known, pile, args.out, **{name: getattr(args, name) for name in names})

    parser = _command(commands, "discover", "sort a pile of images into known and new classes", action)
    parser.usage = "%(prog)s [KNOWN] PILE --out DIR [options]"
    parser.add_argument("known", metavar="KNOWN", help=f"a folder with one folder per class, or {LISTINGS}")
    # With nargs="?", argparse would refuse an option between the two.
    parser.add_argument("pile", metavar="PILE", help="any tree of unlabelled images, or the same").required = False
    parser.add_argument("--out", required=True, metavar="DIR", help="for the assignments, the report and the model")
    parser.add_argument("--num-new", type=int, metavar="K", help="the number of new classes; default: estimated")
    parser.add_argument("--all-new", action="store_true", help="the pile holds no image of a known class")
    parser.add_argument("--method", metavar="NAME", help=f"{_METHODS}; default: prototypes")
    parser.add_argument(
        "--backbone",
        metavar="NAME",
        help="a DINOv2, timm or MMPreTrain model, a folder of weights or a run; default: facebook/dinov2-small",
    )
    parser.add_argument("--size", type=int, metavar="PX", help="smaller is faster; default: the backbone's own, 224")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a finished result in DIR, keeping its answers"
    )
    _add_columns(parser)
    _add_device(parser)


def _add_review(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        interrupt_on_signals()
        with suppress(KeyboardInterrupt):  # before the page is up, or a second one. The next command renews the views
            from mmncd.apis.review import review

            review(args.result, port=args.port, browser=not args.no_browser, device=args.device)

    parser = _command(commands, "review", "correct a result in the browser, and let it learn", action)
    parser.add_argument("result", metavar="DIR", help="the folder that discover wrote, or a training run's")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    _add_device(parser)


def _add_refit(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        names = ("corrections", "names", "add", "method", "device", "path_column")
        mmncd.refit(args.result, **{name: getattr(args, name) for name in names})

    parser = _command(commands, "refit", "fit a result again with corrections, names or a later pile", action)
    parser.add_argument("result", metavar="DIR", help="the folder that discover wrote; it is changed in place")
    parser.add_argument("--corrections", metavar="FILE", help="a CSV of path and label; the label junk discards")
    _add_names(parser)
    parser.add_argument("--add", metavar="PILE", help=f"a later tree of unlabelled images, or {LISTINGS}")
    parser.add_argument("--method", metavar="NAME", help=f"{_METHODS}; default: the network as it is")
    _add_path_column(parser)
    _add_device(parser)


def _add_export(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        names = ("names", "link", "pile_only", "format", "confirmed", "min_confidence", "split")
        mmncd.export(args.result, args.out, **{name: getattr(args, name) for name in names})

    parser = _command(commands, "export", "write a result's images into class folders, a table or COCO", action)
    parser.add_argument("result", metavar="DIR", help="the folder that discover wrote")
    parser.add_argument("--out", required=True, metavar="FOLDERS", help="a new or empty folder, or a new .csv or .json")
    _add_names(parser)
    parser.add_argument("--link", action="store_true", help="make symbolic links in place of copies")
    parser.add_argument("--pile-only", action="store_true", help="leave out the known images")
    parser.add_argument("--format", metavar="NAME", help="folders, csv or coco; default: by the suffix of --out")
    parser.add_argument("--confirmed", action="store_true", help="only the known images and those with an answer")
    parser.add_argument("--min-confidence", type=float, default=0, metavar="X", help="leave out less sure guesses")
    parser.add_argument("--split", metavar="80,10,10", help="percentages for train, val and test")


def _add_predict(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        names = ("names", "reject", "overwrite", "device", "path_column")
        mmncd.predict(args.model, args.images, args.out, **{name: getattr(args, name) for name in names})

    parser = _command(commands, "predict", "classify new images with a saved model", action)
    parser.add_argument("model", metavar="MODEL", help="the folder that discover wrote, or a final.pth")
    parser.add_argument("images", nargs="+", metavar="IMAGES", help=f"image files, folders, or {LISTINGS}")
    parser.add_argument("--out", required=True, metavar="FILE.csv", help="for the labels, with confidence and novelty")
    _add_names(parser)
    parser.add_argument("--reject", action="store_true", help="answer unknown for an image that fits no class")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier predictions in FILE.csv")
    _add_path_column(parser)
    _add_device(parser)


def _add_evaluate(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        names = ("names", "device", "path_column", "label_column")
        mmncd.evaluate(args.model, args.labelled, args.out, **{name: getattr(args, name) for name in names})

    parser = _command(commands, "evaluate", "score a model on photos whose labels you trust", action)
    parser.usage = "%(prog)s MODEL [LABELLED] [options]"
    parser.add_argument("model", metavar="MODEL", help="the folder that discover wrote, or a training run")
    about = f"class folders, or {LISTINGS}; without it, a result is cross-validated on its own labels"
    parser.add_argument("labelled", metavar="LABELLED", help=about).required = False
    parser.add_argument("--out", metavar="DIR", help="for the figures and pictures; default: MODEL/evaluation")
    _add_names(parser)
    _add_path_column(parser)
    parser.add_argument("--label-column", metavar="NAME", help="the column of LABELLED that holds the labels")
    _add_device(parser)


def _add_deploy(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        mmncd.deploy(args.model, args.out, names=args.names, overwrite=args.overwrite)

    parser = _command(commands, "deploy", "write a saved model as ONNX, to run without PyTorch", action)
    parser.add_argument("model", metavar="MODEL", help="the folder that discover wrote, or a final.pth")
    parser.add_argument("--out", required=True, metavar="FILE.onnx", help="for the model, its names and its threshold")
    _add_names(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace FILE.onnx")


def _add_upkeep(commands: Commands) -> None:
    def history(args: argparse.Namespace) -> None:
        for step in mmncd.history(args.result):
            time = step["time"][:16].replace("T", " ")
            print(f"{step['step']:>4}  {time}  {step['what']}{'  (undone)' * step['undone']}")

    def undo(args: argparse.Namespace) -> None:
        mmncd.undo(args.result)

    def relocate(args: argparse.Namespace) -> None:
        mmncd.relocate(args.result, args.old, args.new)

    for action, summary in [
        (history, "list what has been done to a result"),
        (undo, "take back the last step of a result's history"),
        (relocate, "follow photos that have moved"),
    ]:
        parser = _command(commands, action.__name__, summary, action)
        parser.add_argument("result", metavar="DIR", help="the folder that discover wrote")
    parser.add_argument("old", metavar="OLD", help="the folder that they were in")
    parser.add_argument("new", metavar="NEW", help="the folder that they are in now")


def _add_train(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        mmncd.train(args.config, args.work_dir, **_run_arguments(args))

    parser = _command(commands, "train", "train a config's stages and score the result", action)
    _add_run_arguments(parser, overwrite="start afresh; the old run stays until the new one is complete")
    parser.add_argument("--resume", action="store_true", help="changes nothing: runs always resume")


def _add_test(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        mmncd.test(
            args.config, args.checkpoint, args.work_dir, figures=args.figures, dump=args.dump, **_run_arguments(args)
        )

    parser = _command(commands, "test", "score a checkpoint", action)
    _add_run_arguments(parser, overwrite="replace a metrics.json that holds other figures")
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="a final.pth or an epoch's checkpoint, of any stage")
    parser.add_argument("--figures", action="store_true", help="also draw t-SNE, confusions, clusters and curves")
    parser.add_argument(
        "--dump",
        nargs="?",
        const=True,
        default=False,
        metavar="FILE.npz",
        help="also save each image's features, prediction, truth and path; default: dump.npz in the work directory",
    )


def _add_benchmark(commands: Commands) -> None:
    def action(args: argparse.Namespace) -> None:
        settings = {"options": _parse_options(args.cfg_options), "overwrite": args.overwrite, "device": args.device}
        mmncd.benchmark(
            args.configs, args.seeds, args.work_dir, sweep=_parse_sweep(args.sweep), baseline=args.baseline, **settings
        )

    parser = _command(commands, "benchmark", "run configs over several seeds and tabulate them", action)
    parser.add_argument("configs", nargs="+", metavar="CONFIG", help="config files, or names such as iic/digits")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="run seeds 0 to N-1 (default: 3)")
    parser.add_argument("--work-dir", default="work_dirs/benchmark", metavar="DIR", help="default: %(default)s")
    parser.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="KEY=V1,V2,...",
        help="run each value of a setting as a row of its own; repeat it for every combination of several",
    )
    parser.add_argument(
        "--baseline", metavar="CONFIG|KEY=VALUE", help="add each row's difference from this one, paired by seed"
    )
    parser.add_argument("--overwrite", action="store_true", help="run everything again")
    _add_cfg_options(parser)
    _add_device(parser)


def _command(
    commands: Commands, name: str, summary: str, action: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.set_defaults(action=action, command=name)
    common = parser.add_argument_group("options of every command")
    common.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="first import this module or .py file, which registers components of your own",
    )
    common.add_argument("--debug", action="store_true", help="show the traceback of an error")
    return parser


def _add_run_arguments(parser: argparse.ArgumentParser, overwrite: str) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a config file, or a name such as iic/digits")
    parser.add_argument("--work-dir", metavar="DIR", help="default: work_dirs/<method>/<config>")
    parser.add_argument("--overwrite", action="store_true", help=overwrite)
    _add_cfg_options(parser)
    _add_device(parser)
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], help="default: detected")
    parser.add_argument("--local-rank", "--local_rank", help=argparse.SUPPRESS)  # older launchers pass it


def _add_names(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--names", metavar="FILE", help="a CSV of label and name, as the report saves it")


def _add_path_column(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--path-column", metavar="NAME", help="the column of a table that names the images")


def _add_columns(parser: argparse.ArgumentParser) -> None:
    _add_path_column(parser)
    parser.add_argument("--label-column", metavar="NAME", help="the column of a table that holds the known labels")


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="NAME", help="cpu, cuda, cuda:N or mps; default: the GPU, if there is one")


def _add_cfg_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="override settings, as in data.root=photos train_cfg.max_epochs=30",
    )


def _run_arguments(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "options": _parse_options(args.cfg_options),
        "overwrite": args.overwrite,
        "launcher": args.launcher,
        "device": args.device,
    }


def _parse_options(pairs: list[str]) -> dict[str, Any]:
    from mmengine.config import DictAction

    parsed = argparse.Namespace(options={})
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"--cfg-options takes KEY=VALUE, but got {pair}. Put it after the other arguments.")
        if key in _PATHS and value != "None":
            parsed.options[key] = value  # a path stays text, even if it holds a comma or only digits
        elif key in ("data.known", "data.novel", "data.held_out") and value.startswith(("[", "(")):
            parsed.options[key] = [name.strip(" '\"") for name in value[1:-1].split(",")]  # so do classes named 001
        else:
            DictAction([], "options")(None, parsed, [pair])
    return parsed.options


def _parse_sweep(sweeps: list[str]) -> dict[str, list[Any]]:
    """Each value is read as --cfg-options would read it. A comma within brackets belongs to its value."""
    parsed: dict[str, list[Any]] = {}
    for sweep in sweeps:
        key, _, text = sweep.partition("=")
        values = [""]
        for character in text:
            is_open = sum(map(values[-1].count, "[(")) > sum(map(values[-1].count, "])"))
            values = [*values, ""] if character == "," and not is_open else [*values[:-1], values[-1] + character]
        if not all(values):
            raise UserError(f"--sweep takes KEY=V1,V2,..., but got {sweep}.")
        parsed.setdefault(key, []).extend(_parse_options([f"{key}={value.strip()}"])[key] for value in values)
    return parsed


def _import_users_module(name: str) -> None:
    folder, module = (Path(name).resolve().parent, Path(name).stem) if name.endswith(".py") else (Path.cwd(), name)
    sys.path.append(str(folder))
    try:
        import_module(module)
    except ImportError as error:
        raise UserError(f"Cannot import {name}: {error}. Give a module's name or the path of a .py file.") from error
