"""The nearest-prototype model: its distance, its training and its predictor."""
