"""Parse a table's cells into numbers, dates, categories and free text.

This package decides only what values mean. What each column is for is in `roles`.
"""
