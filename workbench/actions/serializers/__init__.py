"""TEMPORARY: forwarders."""
