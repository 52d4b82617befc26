"""A module for each action scheme, as its row in the table of schemes names it."""
