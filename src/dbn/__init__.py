"""Deep Belief Network pretraining.

The public modules are `dbn.estimators`, `dbn.api`, `dbn.extend` and `dbn.pipeline`.
"""

import sys
from pathlib import Path

__version__ = "0.2.0"

# Every stage script of 0.1.0 passes here before it imports that release's internals.
if (_script := Path(sys.argv[0])).parent.name == "pipeline" and _script.is_file():
    from dbn.project.released import needs_stand_in

    if needs_stand_in(_script):
        from dbn.pipeline import run

        run(_script.stem)
        sys.exit()
