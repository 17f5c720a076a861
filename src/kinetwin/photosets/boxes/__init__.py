"""The prior that an object is a box with a door, a lid or a drawer. It needs one viewpoint, and no network."""
