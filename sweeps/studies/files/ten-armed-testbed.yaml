name: ten-armed-testbed
tasks: [GaussianBandit-v0]
# 20 seeds of 100 problems each, and 1,000 steps a problem.
seeds: 20
agent: {copies: 100}
steps: 100k
methods:
  epsilon-greedy:
    agent: {algorithm: epsilon-greedy, epsilon: [0.0078125, 0.03125, 0.0625, 0.1, 0.25]}
  ucb: {agent: {algorithm: ucb, c: [0.0625, 0.5, 1, 2, 4]}}
  optimistic: {agent: {algorithm: optimistic, step_size: 0.1, initial: [0.25, 1, 4]}}
  gradient-bandit: {agent: {algorithm: gradient-bandit, step_size: [0.0625, 0.25, 1]}}
confirm: 0

x-study:
  shows: "Sutton and Barto: UCB against epsilon-greedy, and the parameter study"
  cost: 0.2 core-minutes
  measures: [reward_per_step, last_reward_per_step]
  quick: [seeds=2, agent.copies=10, steps=10k]
  notes:
    - last_reward_per_step is over the last 100 steps. The book's figure 2.4 sets ucb c=2 against
      epsilon=0.1.
  differences:
    - The 2,000 problems are other draws from the same distribution.
  published:
    - cite: Sutton and Barto 2018, figure 2.6
      read: plot
      runs: 20  # 2,000 problems, in our runs of 100
      precision: 0.015
      figures:
        GaussianBandit-v0:
          epsilon-greedy epsilon=0.0078125: 1.14
          epsilon-greedy epsilon=0.03125: 1.29
          epsilon-greedy epsilon=0.0625: 1.32
          epsilon-greedy epsilon=0.25: 1.10
          ucb c=0.0625: 1.39
          ucb c=0.5: 1.47
          ucb c=1: 1.47
          ucb c=2: 1.38
          ucb c=4: 1.15
          optimistic initial=0.25: 1.31
          optimistic initial=1: 1.44
          optimistic initial=4: 1.31
