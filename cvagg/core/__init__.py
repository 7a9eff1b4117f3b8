"""Labels, splits, the predictions table and counts: frozen data on NumPy arrays."""
