"""Measures of how much each player matters to a target. No I/O."""
