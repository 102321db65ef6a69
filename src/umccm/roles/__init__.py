"""What each column is for, and which rows stay together: all of the guessing."""
