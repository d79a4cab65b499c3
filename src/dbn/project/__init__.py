"""A DVC project: its params, its plan and the life of a stage."""
