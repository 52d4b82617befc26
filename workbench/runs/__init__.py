"""What the panel does to a run, as plain functions."""
