name: corridor
tasks: [{id: "corridor:Corridor", name: corridor}]
steps: 2048
seeds: 4
agent: {num_envs: 8, rollout: 32}
methods:
  baseline: {bonus: none}
  count: {bonus: count, scale: [0.01, 0.1, 1]}
confirm: {seeds: 2}
resources: {pack: 2}
