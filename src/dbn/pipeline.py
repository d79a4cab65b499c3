"""All that a project's stage scripts import."""

import os
import sys

from dbn.project import guest, launch

__all__ = ["run"]

# OpenMP's idle threads spin for milliseconds, which on a busy machine starves those with work.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def run(stage: str) -> None:
    """Run the stage of this name, with the plan file that the command line names."""
    launch.end_with_parent()
    if host := guest.connect():
        sys.exit(guest.run_in(host, stage))
    from dbn.stages.entry import run_here

    run_here(stage)
