"""From a mechanism and its keyframes to each part's surface."""
