"""Everything that is compared, and the one routine that scores it."""
