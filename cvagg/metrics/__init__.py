"""The `Metric` type, its kinds with their formulas, and the names that users ask for them by."""
