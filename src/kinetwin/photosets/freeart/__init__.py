"""FreeArt3D (Chen et al., 2025): TRELLIS judges each state of the object, and so guides its parts and joints."""
