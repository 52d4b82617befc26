"""The set-up: three questions, and the run that their answers start."""
