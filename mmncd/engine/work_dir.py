"""A work directory: whose files it holds, and of which run."""

import json
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mmncd.engine.hooks.checkpoints import FINAL, checkpoints_in, epoch_of
from mmncd.engine.record import Record, flatten
from mmncd.errors import UserError
from mmncd.files.images import READING
from mmncd.files.safe import set_aside, write_text
from mmncd.files.saved import FORMAT_VERSION, DamagedFile, read_tensors, require_known_format

logger = logging.getLogger(__name__)

METRICS = "metrics.json"
SKIPPED = "skipped.csv"
WRITTEN_BY_TEST = (METRICS, SKIPPED, "expanded_test.py")
_RECORD = "settings.json"
_REMEDY = "Choose another --work-dir, or start afresh with --overwrite."


def files_of_training(folder: Path) -> list[Path]:
    """All that training in `folder` could replace or delete."""
    return [*(folder / name for name in (_RECORD, "expanded_train.py", *WRITTEN_BY_TEST)), *checkpoints_in(folder)]


def holds_a_run(folder: Path) -> bool:
    return (folder / _RECORD).is_file() and _is_own(folder / _RECORD)


def require_own(paths: Iterable[Path]) -> None:
    """Refuse a folder in which another tool's file bears the name of one of a run's."""
    for path in paths:
        if path.exists() and not (path.is_file() and _is_own(path)):
            raise UserError(
                f"{path} was not written by mmncd, so it is left alone. Move it, or use another --work-dir."
            )


def require_not_needed(folder: Path, cfg: Mapping[str, Any]) -> None:
    """Refuse an --overwrite that would delete weights which the config starts from."""
    removed = {path.resolve() for path in checkpoints_in(folder)}
    for key, value in flatten(cfg).items():
        if isinstance(value, str) and Path(value).resolve() in removed:
            raise UserError(f"--overwrite would delete {key}, {value}. Choose another --work-dir.")


def read_record(folder: Path) -> Record | None:
    """The record of the run in `folder`. Only a folder without checkpoints may lack one."""
    try:
        content = json.loads((folder / _RECORD).read_bytes())
    except (FileNotFoundError, ValueError):
        if checkpoints_in(folder):
            raise UserError(f"{folder} holds results, but no readable record of their settings. {_REMEDY}") from None
        return None
    require_known_format(content["format_version"], folder / _RECORD)
    return Record(content["settings"], content.get("revision", 1), content.get("scoring"), content.get("reading", 1))


def reading_of_run(folder: Path) -> int:
    """How the run that `folder` holds reads image files. One that has no checkpoint yet starts afresh."""
    record = read_record(folder) if holds_a_run(folder) and checkpoints_in(folder) else None
    return record.reading if record else READING


def require_same(folder: Path, before: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    changed = [key for key in {**before, **settings} if before.get(key) != settings.get(key)]
    if changed:
        # A shared setting shows up once for each stage; name it once.
        distinct = [key for key in changed if key.partition(".")[2] not in changed]
        changes = [f"{key} was {before.get(key)!r:.60} and is now {settings.get(key)!r:.60}" for key in distinct]
        more = f", and {len(changes) - 4} more" if len(changes) > 4 else ""
        raise UserError(f"{folder} holds a run with other settings: {'; '.join(changes[:4])}{more}. {_REMEDY}")


def claim_work_dir(folder: Path, record: Record, overwrite: bool) -> None:
    """Make the locked `folder` that of `record`'s run. `overwrite` removes an earlier run's work."""
    require_own(files_of_training(folder))
    if overwrite:
        _clear(folder)
    before = read_record(folder)
    if before and checkpoints_in(folder):
        require_same(folder, before.settings, record.settings)
    # Figures that `test` left in the folder of an unfinished run must not pass for that run's.
    is_scored = before and before.scoring in (None, record.scoring) and (folder / FINAL).exists()
    if (folder / METRICS).exists() and not is_scored:
        kept = set_aside(folder / METRICS, f"earlier_{METRICS}")
        logger.warning(f"{folder / METRICS} is of another run or evaluation, and is now {kept}.")
    if before != record:
        _write_record(folder, record)


def note_scoring(folder: Path, scoring: str, checkpoint: Path) -> None:
    """Say in the record, if there is one, what `test` has put into metrics.json."""
    if holds_a_run(folder) and (record := read_record(folder)):
        of_this_run = checkpoint.resolve() == (folder / FINAL).resolve()
        _write_record(folder, record._replace(scoring=scoring if of_this_run else "another model"))


def _write_record(folder: Path, record: Record) -> None:
    write_text(folder / _RECORD, json.dumps({"format_version": FORMAT_VERSION, **record._asdict()}, indent=1))


def _clear(folder: Path) -> None:
    if (folder / _RECORD).exists():
        (folder / SKIPPED).unlink(missing_ok=True)
    for path in filter(_is_damaged, checkpoints_in(folder)):  # nothing proves that it is ours
        set_aside(path, f"{path.stem}.damaged")
    # The record goes first: whatever a kill leaves behind can then pass for no run's work.
    for path in [folder / _RECORD, folder / METRICS, *checkpoints_in(folder)]:
        path.unlink(missing_ok=True)


def _is_own(path: Path) -> bool:
    if path.suffix == ".pth":
        return _is_own_checkpoint(path)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not text:  # as a full disk can leave it; there is nothing to lose
        return True
    if path.name == _RECORD:
        return '"format_version"' in text and '"settings"' in text
    if path.name == SKIPPED:
        return text.startswith("path,reason\n")
    if path.name == METRICS:  # a user's own evaluator may give none of the usual keys
        return '"aware/' in text or (text.startswith('{\n "') and path.with_name("expanded_test.py").exists())
    return "'mmncd" in text  # an expanded config, which names the scope even if it is cut short


def _is_own_checkpoint(path: Path) -> bool:
    try:
        return read_tensors(path).keys() >= {"format_version", "known_classes"}
    except DamagedFile:  # it is ours if the recorded run could have written it
        record = read_record(path.parent) if (path.parent / _RECORD).exists() else None
        return record is not None and epoch_of(path) <= record.settings["train_cfg.max_epochs"]


def _is_damaged(path: Path) -> bool:
    try:
        read_tensors(path)
    except DamagedFile:
        return True
    return False
