# The density models, on a small picture of MountainCar's state.
name: bonuses-on-pictures
tasks:
  - {id: SparseMountainCar-v0, name: picture, wrappers: ["picture:Picture"]}
steps: 100k
seeds: 4
methods:
  none: {bonus: none}
  pseudo-count: {bonus: pseudo-count}
  pseudo-count-cts: {bonus: pseudo-count, density: cts}
  pseudo-count-neural: {bonus: pseudo-count, density: neural}
  simhash: {bonus: simhash}
  simhash-autoencoder: {bonus: simhash, features: autoencoder}
  simhash-autoencoder-0.01: {bonus: simhash, features: autoencoder, scale: 0.01}
confirm: 0
