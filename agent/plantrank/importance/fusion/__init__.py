"""Several models, each explained by several methods, fused into one importance."""
