"""Bodies and joints that a video with depth may show."""
