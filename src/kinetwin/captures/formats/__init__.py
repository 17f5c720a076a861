"""A module per format. Each has `NAME`, `DESCRIPTION`, `recognise` and `read`."""
