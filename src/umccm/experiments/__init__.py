"""Comparisons of methods by cross-validation, from the folds to the report."""
