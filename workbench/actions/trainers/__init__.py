"""Training on cells, and on recorded episodes."""
