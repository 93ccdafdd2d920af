# Which bonus, with which function and at what scale, solves a MountainCar that pays only at the goal?
name: quickstart
tasks: [SparseMountainCar-v0]
steps: 200k
seeds: 4
methods:
  baseline:     {bonus: none}
  count:        {bonus: count, function: [mbie-eb, beb, ucb], scale: [0.001, 0.01, 0.1, 1]}
  simhash:      {bonus: simhash, function: [mbie-eb, beb, ucb], scale: [0.001, 0.01, 0.1, 1]}
  pseudo-count: {bonus: pseudo-count, function: [mbie-eb, beb, ucb], scale: [0.001, 0.01, 0.1, 1]}
  rnd:          {bonus: rnd, scale: {log: [0.1, 30]}}
search: {trials: 12}
confirm: {seeds: 16}
