"""Objects with known joints, rendered into captures."""
