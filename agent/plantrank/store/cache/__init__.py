"""The sample cache: Parquet files under one manifest."""
