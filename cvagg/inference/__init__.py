"""From a metric's influence to variances, intervals, paired tests and selection bias."""
