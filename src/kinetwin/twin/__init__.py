"""Making a twin from the parts that were found, and correcting it."""
