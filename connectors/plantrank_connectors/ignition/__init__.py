"""The tables of Ignition's SQL tag historian."""
