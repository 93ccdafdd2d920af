"""Bonuses on RLlib's own PPO, DQN and SAC. Importing this package loads neither Ray nor torch."""
