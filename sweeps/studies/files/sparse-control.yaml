name: sparse-control
tasks:
  - {id: SparseMountainCarContinuous-v0, steps: 200k}
  - {id: SparseCartPoleSwingup-v0, steps: 500k}
seeds: 3
methods:
  # The baseline gets as many trials as a bonus does.
  baseline: {bonus: none, agent: {entropy: [0, 0.01, 0.03]}}
  # The number of bits and the scales are from the authors' search grid.
  simhash: {bonus: simhash, bits: 32, scale: [0.001, 0.01, 0.1]}
  simhash-no-offsets: {bonus: simhash, bits: 32, offsets: false, scale: [0.001, 0.01, 0.1]}
search: {objective: area_under_curve}
confirm: {seeds: 10}

x-study:
  shows: "Tang et al. 2017: SimHash against no bonus on sparse MountainCar and swing-up"
  cost: 1.8 core-minutes
  measures: [final_return, first_reward_step]
  quick: [tasks.0.steps=30k, tasks.1.steps=30k, seeds=1, confirm=3]
  notes:
    - The paper gives curves only, so there is no published figure to match.
    - A run that is never rewarded counts with its whole budget as its first_reward_step.
  differences:
    - The tasks are analogues of rllab's, with other dynamics and a pole that starts at rest.
    - The agent is PPO with a second value head for the bonus; the paper's is TRPO.
    - The bonus is for the state arrived in, and its k-th visit is paid 1/sqrt(k) within a batch too.
      The paper counts the whole batch first, and pays for the state left.
    - Observations are centred and scaled before hashing. `simhash` also offsets its planes;
      `simhash-no-offsets` has them through the origin, as the paper does.
