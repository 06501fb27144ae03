"""How the KPI responds to the tags: curves, the forest kernel and encoding. No I/O."""
