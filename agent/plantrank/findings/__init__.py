"""KPI shift, ranking drift and the life of a finding. No I/O."""
