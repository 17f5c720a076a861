"""What the depth of the keyframes says about which body each pixel is on."""
