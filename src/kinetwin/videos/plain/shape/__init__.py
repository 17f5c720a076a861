"""The depth that a plain video lacks: measured, given or assumed."""
