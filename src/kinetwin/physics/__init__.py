"""What a simulator needs of a twin: collision shapes, mass and joint friction, and a trial of them."""
