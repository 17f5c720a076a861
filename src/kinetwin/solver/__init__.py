"""One least-squares solver for mechanisms, and how sure its answer is."""
