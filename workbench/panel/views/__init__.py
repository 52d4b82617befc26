"""The panel's tabs, a module each."""
