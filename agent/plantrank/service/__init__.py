"""Runs, backfills, the schedule, delivery and HTTP."""
