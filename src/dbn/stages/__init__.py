"""The work of each stage of dvc.yaml. `run` is given its plan, and says what it did."""
