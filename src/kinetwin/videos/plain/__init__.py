"""A video with no depth, poses or focal length: all three are recovered from the motion in it."""
