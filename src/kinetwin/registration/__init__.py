"""Making the frames of one recording agree: their poses, their depth and their exposure."""
