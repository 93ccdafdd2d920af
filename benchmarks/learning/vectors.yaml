# Every bonus at its defaults. The budgets are too short for the baseline, which is the control.
name: bonuses-on-vectors
tasks:
  - {id: SparseMountainCar-v0, name: MountainCar}
  - {id: DeepSea-v0, name: DeepSea, kwargs: {size: 16}}
steps: 100k
seeds: 8
methods:
  none: {bonus: none}
  count: {bonus: count}
  count-episodic: {bonus: count, memory: episodic}
  count-episodic-0.003: {bonus: count, memory: episodic, scale: 0.003}
  count-first-visit: {bonus: count, gate: first-visit}
  simhash: {bonus: simhash}
  simhash-no-offsets: {bonus: simhash, offsets: false}
  simhash-autoencoder: {bonus: simhash, features: autoencoder}
  pseudo-count: {bonus: pseudo-count}
  rnd: {bonus: rnd}
  rnd-state-action: {bonus: rnd, inputs: state-action}
  next-state: {bonus: next-state}
  icm: {bonus: icm}
  disagreement: {bonus: disagreement}
  ride: {bonus: ride}
  noveld: {bonus: noveld}
  e3b: {bonus: e3b}
  re3: {bonus: re3}
  ngu: {bonus: ngu}
  count-plus-rnd: {bonus: count+rnd}
confirm: 0
