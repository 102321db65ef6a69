"""Our own baselines for `compare`: those that no library has, and named variants."""
