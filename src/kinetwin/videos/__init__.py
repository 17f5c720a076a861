"""A twin from one video, after Articulat3D."""
