"""`serve`: the scheduler and HTTP."""
