"""The reachable states of a network, and its optimal policy."""
