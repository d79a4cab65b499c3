"""The feed-forward net, its starts and the backprop loop."""
