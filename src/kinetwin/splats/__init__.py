"""3D Gaussians: drawing them differentiably, posing them by parts, and fitting them to views."""
