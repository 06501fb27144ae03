"""Alembic migrations. A released one is never edited: users' stores were made by it."""
