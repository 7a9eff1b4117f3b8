"""Each formula once, the catalogue of names, and the adapter for scikit-learn scorers."""
