"""Work that spans many runs: a suite of tables, and a search for settings."""
