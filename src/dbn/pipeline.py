"""All that a project's stage scripts import."""

import sys

from dbn.project import guest, launch

__all__ = ["run"]

launch.let_idle_threads_sleep()


def run(stage: str) -> None:
    """Run the stage of this name, with the plan file that the command line names."""
    launch.end_with_parent()
    if host := guest.connect():
        sys.exit(guest.run_in(host, stage))
    from dbn.stages.entry import run_here

    run_here(stage)
