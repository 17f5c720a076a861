"""A twin in the formats that other programs read, one module each."""
