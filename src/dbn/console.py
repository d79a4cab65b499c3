"""What the terminal shows. Users' text is never read as markup."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from dbn.errors import DBNError

_LOCK, _USERS = Lock(), list[Any]()


def warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr, flush=True)


@contextmanager
def one_message_on_failure() -> Iterator[None]:
    """A fault that the user can mend ends the program with a message, not a traceback."""
    try:
        yield
    except DBNError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(
            f"Error: {where}{error.strerror or error}. Check the path and the free disk space."
        )
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "memory" not in str(error):
            raise
        sys.exit("Error: out of memory. Use smaller layers, smaller batches or fewer columns.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def show_epochs(name: str, records: Iterator[dict[str, float]], done: int, total: int) -> None:
    """Consume a trainer's epochs behind a progress bar."""
    with _shared_progress() as progress:
        bar = progress.add_task(name, total=total, completed=done, figures="")
        for record in records:
            key = next(x for x in ("validation", "reconstruction_error", *record) if x in record)
            progress.update(bar, advance=1, figures=f"{key.partition('_')[0]} {record[key]:.4f}")


@contextmanager
def _shared_progress() -> Iterator[Any]:
    """One display for all the trainers that run side by side."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(24),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[figures]}", markup=False),
    )
    with _LOCK:
        fresh = Progress(*columns, console=Console(stderr=True), refresh_per_second=2)
        _USERS.append(progress := _USERS[0] if _USERS else fresh)
        progress.start()
    try:
        yield progress
    finally:
        with _LOCK:
            _USERS.pop()
            if not _USERS:
                progress.stop()
