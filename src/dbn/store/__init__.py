"""What is on disk, and its format version."""
