"""A simulated calcium carbide furnace."""
