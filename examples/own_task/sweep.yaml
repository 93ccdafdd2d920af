# Does a bonus help on a task of your own? `locked_room` is the file beside this one.
name: own-task
tasks:
  - id: locked_room:LockedRoom
    name: locked-room
    kwargs: {size: 12}
    wrappers:
      - {id: "gymnasium.wrappers:TimeLimit", kwargs: {max_episode_steps: 60}}
    solved: 0.5
steps: 150k
seeds: 2
methods:
  baseline: {bonus: none}
  count:    {bonus: count, scale: [0.01, 0.1]}
confirm: {seeds: 6}
