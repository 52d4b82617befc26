"""A text corpus: its sources, how they are found and read, and how a part is held out."""
