"""The feed-forward net, its tasks and the backprop loop."""
