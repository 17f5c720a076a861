"""A twin from a few photos, after FreeArt3D."""
