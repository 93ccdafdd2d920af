name: chain
tasks: [Chain-v0]
steps: 1000
seeds: 100
agent: {gamma: 0.95, prior: [1, 0.2]}
methods:
  beb: {agent: {algorithm: beb, beta: [0, 3, 10, 30, 100]}}
  psrl: {agent: {algorithm: psrl, every: 10}}
confirm: 0

x-study:
  shows: BEB and posterior sampling on Chain, by the bonus's scale and the prior's weight
  cost: 0.1 core-minutes
  quick: [seeds=5]
  notes:
    - beta=0 is the agent that trusts its posterior mean and does not explore.
    - The figures quoted for Chain were not checked against their sources, and move by hundreds
      with the prior, so none is shown.
