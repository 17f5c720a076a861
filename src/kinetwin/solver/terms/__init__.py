"""A module for each kind of evidence that the solver weighs."""
