"""From the sources, through the sample cache, to the table of a KPI."""
