"""Which of the proposed motions are joints, of which type and on which parent, and how sure that is."""
