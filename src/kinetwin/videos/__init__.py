"""A twin from one recording with depth, after Articulat3D."""
