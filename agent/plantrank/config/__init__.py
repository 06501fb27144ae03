"""Typed settings. Nothing here imports numpy or pandas, so a config error is quick."""
