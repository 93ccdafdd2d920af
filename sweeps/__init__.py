"""Sweeps of exploration bonuses."""
