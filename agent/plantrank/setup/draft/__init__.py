"""`init`: a config drafted from the data."""
