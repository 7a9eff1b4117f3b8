"""Tasks, rows, folds and the table of predictions: frozen data on NumPy arrays."""

__version__ = "0.4.0"
