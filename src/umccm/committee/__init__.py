"""The ensemble: its members, their learners and the stack."""
