"""Points, surfels and free space: what every method measures with."""
