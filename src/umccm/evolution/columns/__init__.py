"""The scheme's use on columns: each subpopulation breeds one invented column."""
