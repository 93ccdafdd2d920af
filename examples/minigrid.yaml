# On KeyCorridorS3R3, does a count bonus succeed where PPO alone fails? Both use the defaults.
name: minigrid
tasks: [MiniGrid-KeyCorridorS3R3-v0]
steps: 1500k
methods:
  baseline: {bonus: none}
  count:    {bonus: count}
confirm: {seeds: 8}
