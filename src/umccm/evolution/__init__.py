"""Cooperative co-evolution of a subset of rows."""
