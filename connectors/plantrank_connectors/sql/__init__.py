"""Any database that SQLAlchemy reaches: a table or a query, wide or long."""
