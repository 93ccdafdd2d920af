name: noisy-tv
tasks:
  - {id: SparseMountainCar-v0, name: quiet}
  # Action 1 does not push the car. Here it also changes the channel.
  - {id: SparseMountainCar-v0, name: tv, wrappers: [{id: noisy-tv, kwargs: {action: 1}}]}
steps: 100k
seeds: 5
methods:
  baseline: {bonus: none}
  count: {bonus: count}
  simhash: {bonus: simhash}
  pseudo-count: {bonus: pseudo-count}
  rnd: {bonus: rnd}
  next-state: {bonus: next-state}
  icm: {bonus: icm}
  disagreement: {bonus: disagreement}
  ride: {bonus: ride}
  noveld: {bonus: noveld}
  e3b: {bonus: e3b}
  re3: {bonus: re3}
  ngu: {bonus: ngu}
confirm: 0

x-study:
  shows: Which bonuses a source of pure noise distracts, on sparse MountainCar
  cost: 1.6 core-minutes
  measures: [coverage, first_reward_step, final_return]
  quick: [steps=10k, seeds=2]
  notes:
    - Every bonus has its default settings. It is distracted if it covers fewer of the task's cells
      with the TV than without. The cells ignore the TV.
    - A run that is never rewarded counts with its whole budget as its first_reward_step.
