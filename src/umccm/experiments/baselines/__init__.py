"""The algorithms of our own baselines, and the named variants of other estimators."""
