"""From RDDL files to a ground network."""
