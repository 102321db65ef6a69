"""Cooperative co-evolution: the scheme here, and its use on rows in `subsets`.

Each *subpopulation* holds *selectors*, which are parts of a solution. A *component* is
a whole solution: its *genes* are the number of one selector in each subpopulation.
"""
