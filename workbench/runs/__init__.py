"""What the panel, the commands and the reports do to a run, as plain functions."""
