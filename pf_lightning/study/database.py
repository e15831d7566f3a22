"""The study's file: its tables, its transactions and its clock."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.files.atomic import PRIVATE_FILE, make_folder
from pf_lightning.files.formats import Content, Format
from pf_lightning.personalizer.state import STATE, State

_APPLICATION_ID = int.from_bytes(b"pfst")
_SECONDS_WAITED, _PAUSE = 120, 0.001
_OF_A_MEAL = "meal INTEGER PRIMARY KEY REFERENCES meals ON DELETE CASCADE"
_TABLES = f"""
CREATE TABLE settings (content TEXT NOT NULL);
CREATE TABLE clock (now INTEGER NOT NULL, taught INTEGER NOT NULL, reset INTEGER NOT NULL);
CREATE TABLE meals (
    id INTEGER PRIMARY KEY AUTOINCREMENT, person TEXT NOT NULL, digest TEXT NOT NULL, picture TEXT NOT NULL,
    path BLOB, full_path BLOB, eaten_at TEXT, time_from_exif INTEGER NOT NULL,
    foods TEXT NOT NULL, origin TEXT, sheet TEXT, revision INTEGER NOT NULL
);
CREATE INDEX meals_by_person ON meals (person, revision);
CREATE INDEX meals_by_revision ON meals (revision);
CREATE TABLE features ({_OF_A_MEAL}, point BLOB NOT NULL, whole BLOB NOT NULL, regions BLOB NOT NULL);
CREATE TABLE foods (key TEXT PRIMARY KEY, label TEXT NOT NULL, uses INTEGER NOT NULL);
CREATE TABLE guesses ({_OF_A_MEAL}, made INTEGER NOT NULL, sure REAL NOT NULL, content TEXT NOT NULL);
CREATE TABLE verdicts ({_OF_A_MEAL}, sure REAL NOT NULL, was_right INTEGER NOT NULL);
CREATE TABLE steps (id INTEGER PRIMARY KEY, old_name TEXT, new_name TEXT);
CREATE INDEX renames ON steps (id) WHERE old_name IS NOT NULL;
CREATE TABLE changes (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE, meal INTEGER NOT NULL REFERENCES meals ON DELETE CASCADE,
    before TEXT NOT NULL, after TEXT NOT NULL, PRIMARY KEY (step, meal)
);
CREATE INDEX changes_by_meal ON changes (meal);
CREATE TABLE tally (last_lesson INTEGER NOT NULL, content BLOB NOT NULL);
CREATE TABLE lessons (
    id INTEGER PRIMARY KEY AUTOINCREMENT, person TEXT NOT NULL, point BLOB NOT NULL, foods TEXT NOT NULL,
    sign INTEGER NOT NULL
);
CREATE TABLE withdrawn (marker TEXT PRIMARY KEY);
INSERT INTO clock VALUES (0, 0, 0)
"""


@dataclass(frozen=True)
class _Settings:
    """Its version is that of the tables too. `method` is a personal state with no records, and its own version."""

    method: Content


_FORMAT = Format("study", _Settings, key="version")


class Clock(NamedTuple):
    """`now` counts the transactions that changed a meal or the method. The others are earlier values of it.

    Attributes:
        taught: When something last changed that a prediction reads.
        reset: When the method changed or meals were removed. Nothing that was computed earlier may be used.
    """

    now: int
    taught: int
    reset: int


class Database:
    """Threads take turns, and so do processes. It keeps no write-ahead log, so the one file always has every answer.

    Attributes:
        rollbacks: How often changes were taken back, which outdates whatever was read from them.
    """

    def __init__(self, path: Path, method: State | None = None) -> None:
        """With a `method`, an empty or missing file becomes a study."""
        self.path, self.folder, self.lock, self.rollbacks = path, path.resolve().parent, threading.RLock(), 0
        self._ticked = False
        if sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
            raise OSError(f"a study needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}")
        if method is not None:
            make_folder(self.folder)
            path.touch(PRIVATE_FILE)
        if not path.is_file():
            raise InputError(f"{path}: {'not a study file' if path.exists() else 'no such study'}")
        with self._translating():
            self._connection = sqlite3.connect(
                path, timeout=_SECONDS_WAITED, isolation_level=None, check_same_thread=False
            )
        try:
            self._start(method)
        except BaseException:
            self.close()
            raise

    def _start(self, method: State | None) -> None:
        self._connection.create_function("food_key", 1, food_key, deterministic=True)
        for pragma in ("foreign_keys = ON", "secure_delete = ON", "synchronous = EXTRA", "trusted_schema = OFF"):
            self.run(f"PRAGMA {pragma}")
        with self.transaction(write=method is not None):
            if method is not None and not self.rows("SELECT 1 FROM sqlite_schema"):
                for statement in (f"PRAGMA application_id = {_APPLICATION_ID}", *_TABLES.split(";")):
                    self.run(statement)
                self.store_method(method)
            if self.value("PRAGMA application_id") != _APPLICATION_ID:
                raise _FORMAT.damaged(self.path, "it is another kind of file")
            self.method()
        # Another program may have left it with a write-ahead log, which would keep what is deleted.
        self.run("PRAGMA journal_mode = DELETE")

    def rows(self, statement: str, *values: object) -> list[Any]:
        with self.lock, self._translating(), closing(self._connection.execute(statement, values)) as cursor:
            return cursor.fetchall()

    run = rows

    def value(self, statement: str, *values: object) -> Any:
        return next((row[0] for row in self.rows(statement, *values)), None)

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        """One inside another is part of it. What it wrote is on the disk once the outermost has ended."""
        with self.lock:
            with self._translating():
                inner, changes = self._connection.in_transaction, self._connection.total_changes
            if inner:
                yield
                return
            self.run("BEGIN IMMEDIATE" if write else "BEGIN")
            self._ticked = False
            try:
                yield
                self.run("COMMIT")
            except BaseException:
                self.rollbacks += self._connection.total_changes != changes
                self._connection.rollback()
                raise

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The lock, for work in a loop. Locks are not fair: without the pause, a waiting thread might never get it."""
        with self.lock:
            yield
        time.sleep(_PAUSE)

    @property
    def clock(self) -> Clock:
        return Clock(*self.rows("SELECT now, taught, reset FROM clock")[0])

    @property
    def epoch(self) -> tuple[int, int]:
        """What is held in memory is of no use once this has changed."""
        return self.clock.reset, self.rollbacks

    def tick(self, taught: bool = False, reset: bool = False) -> int:
        """This transaction's time."""
        step, self._ticked = not self._ticked, True
        if reset:
            self.run("DELETE FROM guesses")
        return self.value(
            "UPDATE clock SET now = now + ?1, taught = iif(?2, now + ?1, taught), reset = iif(?3, now + ?1, reset) "
            "RETURNING now",
            step,
            taught or reset,
            reset,
        )

    def method(self) -> State:
        try:
            content = json.loads(self.value("SELECT content FROM settings"))
        except (ValueError, TypeError) as error:
            raise _FORMAT.damaged(self.path, "its settings cannot be read") from error
        return STATE.read(_FORMAT.read(content, self.path).method, self.path)

    def store_method(self, method: State) -> None:
        self.run("DELETE FROM settings")
        self.run("INSERT INTO settings VALUES (?)", json.dumps(_FORMAT.dump(_Settings(STATE.dump(method)))))
        self.tick(reset=True)

    def close(self) -> None:
        with self.lock:
            self._connection.close()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
                raise _FORMAT.damaged(self.path, str(error)) from error
            raise OSError(f"{self.path}: {error}") from error
