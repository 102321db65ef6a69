"""The ensemble: its members, their learners, the stack, and the model file."""
