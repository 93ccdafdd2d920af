name: deep-sea-scale
tasks: [{id: DeepSea-v0, kwargs: {size: 10}}]
steps: 1M
seeds: 5
agent: {algorithm: ppo, lr: 1e-3, entropy: 1e-4, clip: 0.1, normalise_rewards: false}
methods:
  count: {bonus: count, function: mbie-eb, scale: [0.01, 0.1, 0.25, 0.5, 1, 2, 4, 10, 100]}
search: {objective: area_under_curve}
confirm: 0

x-study:
  shows: "Schäfer et al. 2022: how PPO with a count bonus depends on its scale, on DeepSea 10"
  cost: 2.1 core-minutes
  measures: [area_under_curve, final_return]
  quick: [steps=20k, seeds=1]
  differences:
    - Our PPO updates after 16 x 128 steps, and has a second value head for the bonus. The paper's
      updates after 4 x 10 steps, 40 times over, which is 64 times the gradient steps.
    - The score is the mean training return over the run; the paper's is from separate evaluations.
    - The paper's rows for A2C and for ICM are left out.
  published:
    - cite: Schäfer et al. 2022, AAMAS slides, sensitivity to scale
      read: plot
      runs: 5
      precision: 0.03
      figures:
        DeepSea-v0:
          count scale=0.01: 0.99
          count scale=0.1: 0.98
          count scale=0.25: 0.99
          count scale=0.5: 0.93
          count scale=1: 0.85
          count scale=2: 0.87
          count scale=4: 0.73
          count scale=10: 0.56
          count scale=100: 0.17
