name: riverswim-sixarms
tasks: [RiverSwim-v0, SixArms-v0]
steps: 5000
seeds: 200
agent: {gamma: 0.95}
methods:
  sarsa:
    agent: {algorithm: sarsa, step_size: 0.005, epsilon: 0.01}
    per_task: {SixArms-v0: {agent: {step_size: 0.465, epsilon: 0.03}}}
  sarsa-sr: &sr
    agent: &sr-agent
      {algorithm: sarsa-sr, beta: 100, step_size: 0.25, epsilon: 0.1, sr_step_size: 0.01, sr_gamma: 0.95}
    per_task: {SixArms-v0: {agent: {step_size: 0.1, epsilon: 0.01, sr_gamma: 0.99}}}
  control-tiny-bonus: {<<: *sr, agent: {<<: *sr-agent, beta: 1e-6}}
  control-no-bonus: {<<: *sr, agent: {<<: *sr-agent, beta: 0}}
  mbie-eb:
    agent: {algorithm: mbie-eb, c: 0.4}
    per_task: {SixArms-v0: {agent: {c: 0.8}}}
  r-max:
    agent: {algorithm: r-max, m: 16}
    per_task: {SixArms-v0: {agent: {m: 6}}}
confirm: 0

x-study:
  shows: Returns over 5,000 steps of Sarsa, its successor-representation bonus, MBIE-EB and R-max
  cost: 0.3 core-minutes
  quick: [seeds=10]
  notes:
    - The controls are sarsa-sr with a bonus of 1e-6 and of 0. On SixArms any positive bonus breaks
      the tie between arms and keeps the agent on the first it tried, so a tiny one gains as much
      as the real one. That gain is not exploration.
    - No figure for MBIE-EB or R-max was checked against its source, so none is shown.
  differences:
    - The paper gives no settings for these columns. Ours are ones known to match its means.
    - The paper calls its brackets 95% intervals. They have the size of standard deviations across
      runs, and are taken as such, which makes the test stricter.
  published:
    - cite: Tse, Chandrasekar and Machado 2025, table 1
      read: table
      runs: 100
      precision: 500
      figures:
        RiverSwim-v0: {sarsa: [25_000, 800], sarsa-sr: [1_206_000, 566_000]}
        SixArms-v0: {sarsa: [265_000, 157_000], sarsa-sr: [1_066_000, 2_708_000]}
