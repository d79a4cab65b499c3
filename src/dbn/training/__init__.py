"""What the training loops share: their outline, schedules, the optimiser."""
