# explore check-bonus examples/own_bonus/fading:FadingCount
# explore run examples/own_bonus/sweep.yaml --out results/own-bonus
name: own-bonus
tasks: [SparseMountainCar-v0]
steps: 200k
seeds: 3
methods:
  baseline: {bonus: none}
  count: {bonus: count, function: [mbie-eb, "fading:cube_root"]}
  fading: {bonus: "fading:FadingCount", keep: [0.9, 0.99], scale: [0.03, 0.1]}
confirm: {seeds: 8}
