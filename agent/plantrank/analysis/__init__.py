"""From a table, a baseline and settings to a result. No I/O."""
