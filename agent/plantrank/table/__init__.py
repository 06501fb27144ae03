"""From samples to the table that the models see. No I/O."""
