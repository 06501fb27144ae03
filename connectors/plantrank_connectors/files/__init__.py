"""Exported files: text tables, workbooks and Parquet, given by name or dropped in a folder."""
