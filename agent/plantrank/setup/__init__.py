"""Connecting a plant: `init`, `check` and `table`."""
