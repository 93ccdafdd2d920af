name: minigrid-hard
tasks:
  - MiniGrid-MultiRoom-N7-S4-v0
  - id: MiniGrid-MultiRoom-N7-S4-v0
    name: MiniGrid-MultiRoom-N7-S4-v0 with a TV
    wrappers: [{id: noisy-tv, kwargs: {action: 6}}]
  - MiniGrid-MultiRoom-N10-S4-v0
  - {id: MiniGrid-MultiRoom-N7-S8-v0, steps: 800k}
  - {id: MiniGrid-MultiRoom-N12-S10-v0, steps: 1M}
  - {id: MiniGrid-KeyCorridorS3R3-v0, steps: 1M}
steps: 400k
seeds: 3
methods:
  baseline: {bonus: none}
  count: &count {bonus: count, gate: none}
  count-episodic: {<<: *count, gate: inverse-sqrt}
  count-first-visit: {<<: *count, gate: first-visit}
  rnd: &rnd {bonus: rnd, gate: none}
  rnd-episodic: {<<: *rnd, gate: inverse-sqrt}
  rnd-first-visit: {<<: *rnd, gate: first-visit}
  icm: &icm {bonus: icm, gate: none}
  icm-episodic: {<<: *icm, gate: inverse-sqrt}
  icm-first-visit: {<<: *icm, gate: first-visit}
  ride: {bonus: ride}
  noveld: {bonus: noveld}
confirm: 0

x-study:
  shows: Counts, RND, ICM, RIDE and NovelD on the hard MiniGrid tasks of RIDE's figure 3
  cost: 50 core-minutes
  measures: [final_return, area_under_curve]
  quick: ["tasks=[MiniGrid-MultiRoom-N7-S4-v0]", steps=10k, seeds=1]
  notes:
    - The episodic and first-visit variants are those of Andres et al. 2022, for which there is no
      checked figure.
    - "The figure's seventh task takes far longer, and has not been run. There the paper's RIDE
      reaches 0.96, its RND 0.94, and the others 0. To run it:
      --set 'tasks=[{id: MiniGrid-ObstructedMaze-2Dlh-v0, steps: 65M}]'"
  differences:
    - The budgets are 400k to 1M steps, about where our best methods level off. The paper's are
      30M, and 100M for N12-S10, so a method that is lower here may only be slower.
    - The agent is PPO with our MiniGrid defaults; the paper's is IMPALA.
    - The bonuses have our MiniGrid defaults and our networks, not the paper's scales.
    - Episodic counts are of the agent's 7x7 view. RIDE's code counts the whole grid.
    - Our TV is a strip of noise beside the view, drawn anew by the `done` action and for each
      episode. So no view comes back in a later episode, and a lifelong count learns nothing.
    - The number of runs behind the published curves was not checked, so they count as one.
  published:
    - cite: Raileanu and Rocktäschel 2020, figure 3
      read: plot
      runs: 1
      precision: 0.03
      figures:
        MiniGrid-MultiRoom-N7-S4-v0: {baseline: 0, ride: 0.78, count: 0.78, rnd: 0.78, icm: 0.78}
        MiniGrid-MultiRoom-N7-S4-v0 with a TV:
          {baseline: 0, ride: 0.78, count: 0.78, rnd: 0.78, icm: 0.31}
        MiniGrid-MultiRoom-N10-S4-v0: {baseline: 0, ride: 0.77, count: 0.77, rnd: 0, icm: 0}
        MiniGrid-MultiRoom-N7-S8-v0: {baseline: 0, ride: 0.67, count: 0.67, rnd: 0, icm: 0}
        MiniGrid-KeyCorridorS3R3-v0: {baseline: 0, ride: 0.90, count: 0.90, rnd: 0.90, icm: 0}
        MiniGrid-MultiRoom-N12-S10-v0: {baseline: 0, ride: 0.65, count: 0, rnd: 0, icm: 0}
