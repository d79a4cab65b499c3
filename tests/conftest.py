import os
import sys
from pathlib import Path

# Two test processes share the cores, and nothing may phone home or reach a user's own store.
os.environ.update(
    OMP_NUM_THREADS="1",
    DVC_NO_ANALYTICS="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_DISABLE_AGENT_HINT="true",
    PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # each of many stages would compile the package
for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "DBN_TRACKING", "DVC_ROOT"):
    os.environ.pop(name, None)

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    if not (folder := os.environ.get("DBN_TEST_DATA")):
        pytest.skip("DBN_TEST_DATA does not name a folder of public data sets")
    return Path(folder)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")
