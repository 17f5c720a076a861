"""Which proposals become parts, and on which parents."""
