# On KeyCorridorS3R3, does a count bonus succeed where PPO alone fails? All settings are the task's defaults.
name: minigrid
tasks: [MiniGrid-KeyCorridorS3R3-v0]
steps: 2M
methods:
  baseline: {bonus: none}
  count:    {bonus: count}
confirm: {seeds: 8}
