"""Functions of a predictions table: summaries, intervals, tests, thresholds and checks."""
