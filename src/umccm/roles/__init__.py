"""Infer each column's role (feature, ID, time or unit), and the groups of rows."""
