"""Writes a sweep into an MLflow SQLite file.

MLflow makes the schema and reads the file, but the rows are written here: its client spends
several transactions and an object per point on each run, and cannot replace a run's figures. A
batch is one transaction, so a crash or a full disk leaves no run half written.
"""

import math
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from itertools import chain
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, cast

from pyarrow import fs

from sweeps.records import Manifest
from sweeps.store.files import Files
from sweeps.tracking import sink
from sweeps.tracking.entries import Entry, digest
from sweeps.tracking.schema import empty_database
from sweeps.tracking.sink import Sink, Stored

DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"
_ROWS_PER_STATEMENT = 256
_POINT = "key, value, timestamp, step, is_nan, run_uuid"
_COLUMNS = {
    "runs": "run_uuid, name, status, start_time, end_time, artifact_uri, experiment_id,"
    " lifecycle_stage, source_type, source_name, entry_point_name, source_version, user_id",
    "params": "key, value, run_uuid",
    "tags": "key, value, run_uuid",
    "metrics": _POINT,
    "latest_metrics": _POINT,
}
_RUN_CONSTANTS = ("active", "LOCAL", "", "", "", "")


class Database(Sink):
    def __init__(self, path: Path, *, disposable: bool) -> None:
        """A `disposable` file holds only this sweep, and is set aside if it cannot be used."""
        self.path = path
        self._disposable = disposable
        self._artifacts = path.parent / ARTIFACTS
        self._db: sqlite3.Connection

    def open(self, manifest: Manifest) -> None:
        self.close()
        if self._disposable and self.path.exists() and not self._usable():
            self._set_aside()
        if not self.path.exists() or not self.path.stat().st_size:
            empty = empty_database()
            self._journal().unlink(missing_ok=True)  # it would be rolled back into the new file
            Files(self.path.parent).write(self.path.name, empty, durable=True)
        self._sweep_id = manifest.sweep_id
        self._db = sqlite3.connect(self.path, isolation_level="IMMEDIATE")
        with self._db:
            if not self._find_experiment(manifest):
                self._create_experiment(manifest)
            self._follow_move()
        self._read_stored()

    def close(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def _usable(self) -> bool:
        """Return false if the file is damaged, or has the schema of another release of MLflow."""
        revision = "SELECT version_num FROM alembic_version"
        with closing(sqlite3.connect(":memory:")) as empty:
            empty.deserialize(empty_database())
            wanted = empty.execute(revision).fetchall()
        try:
            with closing(sqlite3.connect(self.path)) as db:
                sound = db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
                return sound and db.execute(revision).fetchall() == wanted
        except sqlite3.DatabaseError as error:
            damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
            if error.sqlite_errorcode & 0xFF in damage:
                return False
            raise

    def _set_aside(self) -> None:
        # It may hold notes that were typed into MLflow's pages.
        self.path.rename(self.path.with_name(f"{self.path.name}.{sink.now()}.old"))

    def _journal(self) -> Path:
        return self.path.with_name(f"{self.path.name}-journal")

    def holds(self, manifest: Manifest) -> bool:
        """Return whether the file has the sweep's experiment, and change nothing."""
        if not self.path.exists():
            return False
        with closing(sqlite3.connect(self.path)) as self._db:
            return self._find_experiment(manifest)

    def _find_experiment(self, manifest: Manifest) -> bool:
        found = self._db.execute(
            "SELECT experiment_id FROM experiment_tags WHERE key = ? AND value = ?",
            (sink.SWEEP_TAG, manifest.sweep_id),
        ).fetchone()
        if found:
            self.experiment_id = str(found[0])
        return bool(found)

    def _create_experiment(self, manifest: Manifest) -> None:
        name, spare_name = sink.experiment_names(manifest)
        taken = self._db.execute("SELECT 1 FROM experiments WHERE name = ?", (name,)).fetchone()
        created = self._db.execute(
            "INSERT INTO experiments (name, creation_time, last_update_time) VALUES (?, ?, ?)",
            (spare_name if taken else name, sink.now(), sink.now()),
        )
        self.experiment_id = str(created.lastrowid)
        self._db.executemany(
            "INSERT INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, ?)",
            [(*tag, self.experiment_id) for tag in sink.experiment_tags(manifest).items()],
        )

    def _follow_move(self) -> None:
        """Point artifacts beside the file again: MLflow stores absolute paths."""
        values = {"root": self._artifacts.as_uri(), "id": self.experiment_id}
        self._db.execute(
            "UPDATE experiments SET artifact_location = :root, lifecycle_stage = 'active'"
            " WHERE experiment_id = :id OR (experiment_id = 0 AND :all)",
            values | {"all": self._disposable},
        )
        self._db.execute(
            "UPDATE runs SET artifact_uri = :root || '/' || run_uuid"
            " WHERE experiment_id = :id AND artifact_uri != :root || '/' || run_uuid",
            values,
        )

    def _read_stored(self) -> None:
        names = (sink.KEY_TAG, *sink.STORED_TAGS)
        tag = "coalesce((SELECT value FROM tags WHERE key = ? AND run_uuid = runs.run_uuid), '')"
        rows = self._db.execute(
            f"SELECT run_uuid, status, {', '.join([tag] * len(names))} FROM runs"
            " WHERE experiment_id = ? AND lifecycle_stage = 'active'",
            (*names, self.experiment_id),
        )
        self.stored = {}
        for run, status, key, *tags in rows:
            if run == self._id(key):
                stored = Stored(run, status, *tags)
                if stored.files and not (self._artifacts / run).is_dir():
                    stored = stored._replace(files="")
                self.stored[key] = stored

    def _id(self, key: str) -> str:
        return digest(self._sweep_id, key)  # so a rebuilt file keeps the ids that runs.csv shows

    def put(self, entries: Sequence[Entry]) -> None:
        rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        with self._db:
            for entry in entries:
                if not self.is_current(entry):
                    self._add_rows(entry, rows)
            for table, values in rows.items():
                self._insert(table, values)

    def _add_rows(self, entry: Entry, rows: dict[str, list[tuple[Any, ...]]]) -> None:
        run = self._id(entry.key)
        old = self.stored.get(entry.key, Stored(run, ""))
        new = Stored(
            run, entry.status, self.parent_id(entry), entry.data or old.data, entry.whole, old.files
        )
        self.stored[entry.key] = new
        started = entry.started or sink.now()
        ended = None if entry.status == "RUNNING" else max(entry.ended or 0, started)
        place = (self._artifacts / run).as_uri(), self.experiment_id
        rows["runs"].append(
            (run, entry.name, entry.status, started, ended, *place, *_RUN_CONSTANTS)
        )
        own = zip(sink.STORED_TAGS, new[2:], strict=True)
        tags = {sink.NAME_TAG: entry.name, sink.KEY_TAG: entry.key, **entry.tags, **dict(own)}
        rows["tags"] += [(name, value, run) for name, value in tags.items() if value]
        if new.data == old.data:
            return
        for table in ("params", "metrics", "latest_metrics"):
            self._db.execute(f"DELETE FROM {table} WHERE run_uuid = ?", (run,))
        self._db.execute("DELETE FROM tags WHERE key = 'error' AND run_uuid = ?", (run,))
        rows["params"] += [(name, value, run) for name, value in entry.params.items()]
        for name, points in entry.metrics.items():
            rows["metrics"] += [
                (name, value, entry.ended, step, 0, run)
                if math.isfinite(value)
                else (name, 0.0, entry.ended, step, 1, run)
                for step, value in points
            ]
            rows["latest_metrics"].append(rows["metrics"][-1])

    def _insert(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        # Not executemany: it gives up the GIL after each row, and waits for a busy driver's turn.
        row = f"({', '.join('?' * len(rows[0]))})"
        start, size = 0, _ROWS_PER_STATEMENT
        while start < len(rows):
            while start + size > len(rows):
                size //= 4  # few sizes, so that every statement stays prepared
            self._db.execute(
                f"REPLACE INTO {table} ({_COLUMNS[table]}) VALUES {', '.join([row] * size)}",
                list(chain.from_iterable(rows[start : start + size])),
            )
            start += size

    def remove(self, key: str) -> None:
        with self._db:
            self._db.execute(
                "UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = ? WHERE run_uuid = ?",
                (sink.now(), self.stored.pop(key).id),
            )

    def attach(self, key: str, files: Mapping[str, bytes], version: str) -> None:
        stored = self.stored[key]
        with self._db:
            self._insert("tags", [(sink.FILES_TAG, "", stored.id)])
        shutil.rmtree(self._artifacts / stored.id, ignore_errors=True)
        for name, content in files.items():
            path = self._artifacts / stored.id / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        with self._db:
            self._insert("tags", [(sink.FILES_TAG, version, stored.id)])
        self.stored[key] = stored._replace(files=version)

    def end_running(self) -> None:
        with self._db:
            for key, stored in self.stored.items():
                if stored.status == "RUNNING":
                    self._db.execute(
                        "UPDATE runs SET status = 'KILLED', end_time = ? WHERE run_uuid = ?",
                        (sink.now(), stored.id),
                    )
                    self.stored[key] = stored._replace(status="KILLED")


class LocalCopy(Database):
    """The database of a folder in which SQLite cannot safely work, kept on a local disk."""

    def __init__(self, folder: Files, *, upload: bool) -> None:
        self._folder = folder
        self._upload = upload
        self._scratch = tempfile.TemporaryDirectory(prefix="explore-mlflow-")
        self._snapshot = f"{folder.root}/{DATABASE}"
        self._fetched = False
        super().__init__(Path(self._scratch.name, DATABASE), disposable=True)

    def open(self, manifest: Manifest) -> None:
        if not self._fetched:
            with suppress(FileNotFoundError):
                source = self._folder.filesystem
                fs.copy_files(self._snapshot, str(self.path), source_filesystem=source)
            self._fetched = True
        super().open(manifest)

    def save(self) -> None:
        if self._upload:
            with self.path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as view:
                self._folder.write(DATABASE, cast(bytes, view))
