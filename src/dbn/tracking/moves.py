"""Following a moved project: MLflow stores absolute paths and has no call to change them."""

import sqlite3
from contextlib import closing
from pathlib import Path

_ABSOLUTE_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
# Only a database made here has an experiment in the very folder that holds experiment 0's.
_HOME_BY_LAYOUT = """
    SELECT artifact_location FROM experiments WHERE artifact_location || '/0' =
        (SELECT artifact_location FROM experiments WHERE experiment_id = 0)
"""
# Older databases that were once used with the experiment `Default` lost the `/0` of ids like 0a1b.
_MEND_CLIPPED_IDS = """
    UPDATE runs SET artifact_uri = :new || '/' || run_uuid || '/artifacts'
    WHERE artifact_uri LIKE '%/mlartifacts' || substr(run_uuid, 2) || '/artifacts'
"""


def follow_move(file: Path, artifacts: Path) -> None:
    """Point what lay in the project's artifact folder at `artifacts`, and touch nothing else."""
    new = artifacts.as_uri()
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(_MEND_CLIPPED_IDS, {"new": new})
        for old in _homes(database, artifacts) - {new}:
            for table, column in _ABSOLUTE_PATHS:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old, "new": new},
                )


def _homes(database: sqlite3.Connection, artifacts: Path) -> set[str]:
    """Every address that the database has for this folder."""
    name = f"/{artifacts.name}"
    homes = {home for (home,) in database.execute(_HOME_BY_LAYOUT) if home.endswith(name)}
    elsewhere = "SELECT artifact_uri FROM runs WHERE instr(artifact_uri, ?) != 1"
    for (uri,) in database.execute(elsewhere, [f"{artifacts.as_uri()}/"]):
        project, found, inside = uri.rpartition(f"{name}/")
        # The path holds the run's unique id, so finding it here proves that the folder moved.
        if found and (artifacts / inside).exists():
            homes.add(project + name)
    return homes
