"""The patch for LeRobot's pi0-FAST. Start at `patch.py`. Nothing here imports LeRobot until that is called."""
