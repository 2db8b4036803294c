"""Events that no oracle could label, and the epiphanies that settle them."""
