"""What text and actions share: merges, stepping, the pair kernels and files."""
