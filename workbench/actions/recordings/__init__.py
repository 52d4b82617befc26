"""Reading recorded actions from files. Only the columns that are asked for are read, and nothing is unpickled."""
