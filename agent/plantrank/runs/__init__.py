"""Takes a KPI's windows in order: loads their data, calls the pure parts, and stores the results."""
