"""Triangle meshes: fusing, and drawing."""
