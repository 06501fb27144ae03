"""From a table to a measurement of it. No I/O."""
