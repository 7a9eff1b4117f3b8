"""Splitters that scikit-learn lacks."""
