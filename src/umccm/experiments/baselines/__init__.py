"""The baselines that no library has, for `compare`."""
