"""What both training loops stand on: devices, noise, rows and schedules."""
