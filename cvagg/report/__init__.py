"""Text, plots and HTML. They show numbers and compute none."""
