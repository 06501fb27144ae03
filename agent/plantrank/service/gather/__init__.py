"""From the sources, through the cache, to the table of a KPI."""
