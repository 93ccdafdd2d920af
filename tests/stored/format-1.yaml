# format-1/ is this sweep, interrupted. Every later release must open it: never edit either.
name: format-1
tasks: [SparseMountainCar-v0]
steps: 8000
seeds: 1
agent: {hidden: [8], num_envs: 4}
methods:
  baseline:     {bonus: none}
  count:        {bonus: count, scale: [0.1, 1]}
  simhash:      {bonus: simhash}
  pseudo-count: {bonus: pseudo-count}
  rnd:          {bonus: rnd, hidden: 8, features: 4}
confirm: {seeds: 1}
