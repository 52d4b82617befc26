"""Integer cells to ids, and back."""
