"""index.npz: the `State` of a result. It is replaced whole at every change, and needs no other file."""

import json
from dataclasses import asdict
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mmncd.errors import UserError
from mmncd.files.safe import write_whole
from mmncd.results.state import Class, State

KEY_BYTES = 32


def write_index(path: Path, state: State, written: list[str]) -> None:
    """`written` are the labels in assignments.csv, against which a person's edits will show."""
    labels = {label: number for number, label in enumerate(dict.fromkeys(written))}
    about = dict(
        classes=list(map(asdict, state.classes)),
        num_known=state.num_known,
        keeps_count=state.keeps_count,
        written=list(labels),
    )
    with write_whole(path) as file:
        np.savez(
            file,
            about=np.array(json.dumps(about)),
            keys=np.frombuffer(b"".join(state.keys), np.uint8),
            ids=state.ids.astype(np.int32),
            confidence=state.confidence.astype(np.float32),
            answer_keys=np.frombuffer(b"".join(state.answers), np.uint8),
            answer_ids=np.array(list(state.answers.values()), np.int32),
            written=np.array([labels[label] for label in written], np.int32),
        )


def read_index(path: Path) -> tuple[State, list[str]]:
    try:
        with np.load(path) as arrays:
            about = json.loads(arrays["about"].item())
            state = State(
                tuple(Class(**item) for item in about["classes"]),
                _keys(arrays["keys"]),
                about["num_known"],
                arrays["ids"].astype(int),
                arrays["confidence"],
                dict(zip(_keys(arrays["answer_keys"]), arrays["answer_ids"].tolist(), strict=True)),
                about["keeps_count"],
            )
            return state, [about["written"][number] for number in arrays["written"].tolist()]
    except (BadZipFile, EOFError, FileNotFoundError, KeyError, ValueError) as error:
        raise UserError(
            f"{path} is missing or damaged. Restore it, or delete it and run `discover --overwrite`."
        ) from error


def _keys(array: np.ndarray) -> list[bytes]:
    data = array.tobytes()
    return [data[start : start + KEY_BYTES] for start in range(0, len(data), KEY_BYTES)]
