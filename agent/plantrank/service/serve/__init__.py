"""`serve`: the schedule, its rounds and HTTP."""
