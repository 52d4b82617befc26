"""A grid and a serializer at work together: checked chunks to streams of ids, and back."""
