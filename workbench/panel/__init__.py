"""The panel. All that it knows is one `State`, which clicks change and views draw. All algorithms are below it."""
