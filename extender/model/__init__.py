"""Plain data: quantities, pods, nodes, usage and settings."""
