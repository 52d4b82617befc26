"""What the dimensions of an action mean: values, angles, rotations, deltas and switches."""
