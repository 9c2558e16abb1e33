"""The estimator: empirical features, the statistic d, the soft threshold and the rounds."""
