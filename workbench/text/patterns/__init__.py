"""TEMPORARY: forwarders to `workbench.text.split`."""
