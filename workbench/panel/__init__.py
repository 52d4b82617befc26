"""The panel. It forwards clicks and redraws; all algorithms are below it."""
