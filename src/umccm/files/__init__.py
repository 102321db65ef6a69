"""Read and write table files, one module per format. `parsing` interprets cells."""
