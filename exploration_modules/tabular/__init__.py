"""Agents for bandits and small tasks, in numpy, vectorised across seeds and swept values."""
