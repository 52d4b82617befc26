"""Finding, opening and safely writing files, here and on the hub."""
