"""Expected values as arithmetic circuits, with their gradients and their machine code."""
