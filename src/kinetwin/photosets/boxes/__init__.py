"""The prior that an object is a box with doors, lids and drawers. It needs one viewpoint, and no network."""
