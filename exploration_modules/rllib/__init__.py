"""Everything that touches RLlib. Importing this package alone loads neither Ray nor torch."""
