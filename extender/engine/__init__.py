"""The live state, and the loops that keep it current."""
