"""Regular expressions over UTF-8 text: the named splits, and anyone else's in either dialect."""
