name: bonus-functions
tasks:
  - SparseMountainCar-v0
  - SparseMountainCarContinuous-v0
  - {id: SparseCartPoleSwingup-v0, steps: 400k}
  - {id: DeepSea-v0, name: DeepSea-14, kwargs: {size: 14}}
steps: 150k
seeds: 6
x-grid: &grid
  function: [mbie-eb, beb, ucb]
  scale: [0.01, 0.1, 1]
methods:
  baseline: {bonus: none}
  count: {bonus: count, <<: *grid}
  simhash: {bonus: simhash, <<: *grid}
  pseudo-count: {bonus: pseudo-count, <<: *grid}
  rnd: {bonus: rnd, scale: [0.1, 1, 3, 10]}
search: {objective: area_under_curve}
confirm: 0

x-study:
  shows: Three kinds of count by three functions by scale, and RND, on four tasks
  cost: 7.7 core-minutes
  measures: [final_return, area_under_curve]
  quick: ["tasks=[SparseMountainCar-v0]", steps=20k, seeds=2]
  notes:
    - Every setting has its own row, on the same seeds, so the best row of a task is optimistic.
