"""project.sqlite: the only truth in a result's folder.

Nothing in its history is ever changed. A step adds the parts of the project that it has replaced, and names the step
that it builds on. So any earlier project can be read again, and to undo is to build on an earlier step.
"""

import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from mmncd.embedding.cache import FeatureCache
from mmncd.errors import UserError
from mmncd.project.packing import PARTS, pack, unpack
from mmncd.project.project import Project

STORE = "project.sqlite"
FORMAT_VERSION = 3
PATIENCE = 3600  # seconds that a writer waits for another, which may be fitting
PIECE = 2**26  # bytes. SQLite takes a gigabyte in one value, and a backbone may be larger
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS steps (id INTEGER PRIMARY KEY, parent INTEGER, time TEXT, words TEXT, undoes INTEGER);
CREATE TABLE IF NOT EXISTS parts (step INTEGER, name TEXT, value BLOB, PRIMARY KEY (step, name));
CREATE TABLE IF NOT EXISTS answers (step INTEGER, key BLOB, class INTEGER, PRIMARY KEY (step, key)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS memos (name TEXT, piece INTEGER, value BLOB, PRIMARY KEY (name, piece));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# A step and all that it builds on.
LINE = "WITH RECURSIVE line(step) AS (SELECT ? UNION SELECT parent FROM steps JOIN line ON id = step)"


class Step(NamedTuple):
    id: int
    parent: int
    time: str
    words: str
    undoes: int | None


class Store:
    """Any number of threads and processes may read it, and they take turns to write."""

    def __init__(self, folder: Path, file: Path | None = None) -> None:
        self.folder, self.file = folder, file or folder / STORE
        self._thread, self._newest = threading.local(), Project()

    @property
    def step(self) -> int:
        """The newest. It is 0 until `discover` has finished."""
        if not self.file.exists():
            return 0
        with self._connection() as database:
            return database.execute("SELECT coalesce(max(id), 0) FROM steps").fetchone()[0]

    def load(self, step: int | None = None) -> Project:
        """The project as it was after `step`, or as it is."""
        newest, wanted = self._newest, self.step if step is None else step
        if wanted == newest.step:
            return newest
        with self._connection() as database:
            # With max(), SQLite takes the other columns from the row that has the maximum.
            query = f"{LINE} SELECT name, max(step) FROM line JOIN parts USING (step) GROUP BY name"
            places, at_hand = (set(database.execute(query, [each])) for each in (wanted, newest.step))
            query = "SELECT value FROM parts WHERE name = ? AND step = ?"
            values = {place[0]: database.execute(query, place).fetchone()[0] for place in places - at_hand}
            query = f"{LINE} SELECT key, class FROM line JOIN answers USING (step) ORDER BY step"
            answers = dict(database.execute(query, [wanted]))
        try:
            parts = {name: unpack(name, value, self.folder) for name, value in values.items()}
        except zlib.error as error:
            raise self._damaged() from error
        parts |= {name: getattr(newest, name) for name, _ in places & at_hand}  # unpacking the batches takes long
        project = Project(**parts, answers=answers, step=wanted)
        if step is None:
            self._newest = project
        return project

    @contextmanager
    def writing(self) -> Iterator[Project]:
        """Be the only writer, from the project as it is now. All that is saved within is kept, or nothing."""
        with self._connection() as database:
            if not database.in_transaction:
                database.execute("BEGIN IMMEDIATE")
            try:
                yield self.load()
            except BaseException:
                self._newest = Project()
                raise

    def save(self, project: Project, words: str) -> Project:
        """Make `project` the next step. It must come from `writing`, and `words` say what was done."""
        with self.writing() as before, self._connection() as database:
            assert project.step == before.step
            changed = [name for name in PARTS if getattr(project, name) is not getattr(before, name) or not before.step]
            step = self._add_step(before.step, words, {name: getattr(project, name) for name in changed})
            answers = [(step, *answer) for answer in project.answers.items() - before.answers.items()]
            database.executemany("INSERT INTO answers VALUES (?, ?, ?)", answers)
            self._newest = saved = replace(project, step=step)
        return saved

    def history(self) -> list[Step]:
        with self._connection() as database:
            return [Step(*row) for row in database.execute("SELECT * FROM steps ORDER BY id")]

    def standing(self, part: str) -> list[Step]:
        """The steps that have replaced that part and are not undone, the newest first."""
        with self._connection() as database:
            query = f"{LINE} SELECT steps.* FROM line JOIN parts USING (step) JOIN steps ON id = step WHERE name = ?"
            return [Step(*row) for row in database.execute(f"{query} ORDER BY id DESC", [self.step, part])]

    def undoable(self) -> Step | None:
        """The newest step that stands, unless that is the first."""
        with self._connection() as database:
            query = f"{LINE} SELECT steps.* FROM line JOIN steps ON id = step WHERE undoes IS NULL AND parent"
            row = database.execute(f"{query} ORDER BY id DESC LIMIT 1", [self.step]).fetchone()
        return row and Step(*row)

    def undo(self) -> Step | None:
        """Take back the `undoable` step, and return it."""
        with self.writing() as project:
            if step := self.undoable():
                classes = self.load(step.parent).classes.sparing(project.classes)
                self._add_step(step.parent, f"undoing {step.words}", dict(classes=classes), undoes=step.id)
        return step

    def _add_step(self, parent: int, words: str, parts: dict[str, Any], undoes: int | None = None) -> int:
        time, text = datetime.now().astimezone().isoformat(timespec="seconds"), words.encode(errors="replace").decode()
        with self._connection() as database:
            query = "INSERT INTO steps VALUES (NULL, ?, ?, ?, ?)"
            step = database.execute(query, [parent, time, text, undoes]).lastrowid or 0
            values = [(step, name, pack(name, part, self.folder)) for name, part in parts.items()]
            database.executemany("INSERT INTO parts VALUES (?, ?, ?)", values)
        return step

    @contextmanager
    def images(self, fingerprint: str) -> Iterator[FeatureCache]:
        """The features and thumbnails that one backbone has given."""
        with self._connection() as database:
            yield FeatureCache(database, f"images_{bytes.fromhex(fingerprint).hex()}")

    def keep(self, name: str, value: bytes) -> None:
        """A memo lies outside the history: a backbone, or something that is worked out or noted for the views."""
        pieces = [(name, start, memoryview(value)[start : start + PIECE]) for start in range(0, len(value), PIECE)]
        with self.writing(), self._connection() as database:
            database.execute("DELETE FROM memos WHERE name = ?", [name])
            database.executemany("INSERT INTO memos VALUES (?, ?, ?)", pieces)

    def kept(self, name: str) -> bytes:
        with self._connection() as database:
            pieces = database.execute("SELECT value FROM memos WHERE name = ? ORDER BY piece", [name])
            return b"".join(piece for (piece,) in pieces)

    def holds(self, name: str) -> bool:
        with self._connection() as database:
            return bool(database.execute("SELECT 1 FROM memos WHERE name = ?", [name]).fetchone())

    def note(self, name: str, value: Any) -> None:
        self.keep(name, json.dumps(value).encode())

    def noted(self, name: str) -> Any:
        return json.loads(self.kept(name) or "null")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """The outermost use in a thread opens it, and commits at its end."""
        if database := getattr(self._thread, "database", None):
            yield database
            return
        try:
            with closing(sqlite3.connect(self.file, timeout=PATIENCE)) as database, database:
                if not (version := database.execute("PRAGMA user_version").fetchone()[0]):
                    database.executescript(SCHEMA)
                elif version > FORMAT_VERSION:
                    raise UserError(f"{self.folder} was written by a newer mmncd. Upgrade mmncd to open it.")
                self._thread.database = database
                yield database
        except sqlite3.OperationalError as error:
            self._newest = Project()
            raise UserError(f"Cannot write {self.file}: {error}. Make room or mend that, then try again.") from error
        except sqlite3.DatabaseError as error:
            raise self._damaged() from error
        finally:
            self._thread.database = None

    def _damaged(self) -> UserError:
        return UserError(f"{self.file} is damaged. Restore it from a backup, or start again in another folder.")

    @property
    def is_writable(self) -> bool:
        return os.access(self.file.parent, os.W_OK) and os.access(self.file, os.W_OK)
