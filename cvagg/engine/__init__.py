"""Fitting folds: planning, sharing work, caching and mapping over joblib."""
