"""Many twins from one table, on this machine or on a cluster."""
