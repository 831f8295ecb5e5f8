"""Networks that are weakly coupled MDPs: recognised, converted and planned."""
