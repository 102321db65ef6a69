"""What the search and the committee both stand on."""
