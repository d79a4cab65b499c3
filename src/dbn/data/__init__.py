"""From users' files to encoded rows: readers, encoders and splits."""
