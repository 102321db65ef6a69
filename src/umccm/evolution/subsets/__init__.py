"""Co-evolution of a subset of rows: a selector is a bit string over a stratum."""
