"""Where and on what the arithmetic runs: devices, ranks, noise, rows and products."""
