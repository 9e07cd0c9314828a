"""A general monotone network, and draws from its posterior given values and demands."""
