"""What happens to a text before and after its pieces are merged."""
