"""How numbers, times and column names are written, in files, databases and DataFrames alike."""
