"""The twin as a record, which every later package builds on."""
