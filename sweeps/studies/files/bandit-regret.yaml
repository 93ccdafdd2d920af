name: bandit-regret
tasks:
  - {id: &bandit BernoulliBandit-v0, name: problem-1, kwargs: {means: [0.9, 0.6]}}
  - {id: *bandit, name: problem-2, kwargs: {means: [0.9, 0.8]}}
  - {id: *bandit, name: problem-3, kwargs: {means: [0.55, 0.45]}}
  - id: *bandit
    name: problem-11
    kwargs: {means: [0.9, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6]}
  - id: *bandit
    name: problem-12
    kwargs: {means: [0.9, 0.8, 0.8, 0.8, 0.7, 0.7, 0.7, 0.6, 0.6, 0.6]}
  - id: *bandit
    name: problem-13
    kwargs: {means: [0.9, 0.8, 0.8, 0.8, 0.8, 0.8, 0.8, 0.8, 0.8, 0.8]}
  - id: *bandit
    name: problem-14
    kwargs: {means: [0.55, 0.45, 0.45, 0.45, 0.45, 0.45, 0.45, 0.45, 0.45, 0.45]}
steps: 100k
seeds: 100
methods:
  epsilon-greedy: {agent: {algorithm: epsilon-greedy, epsilon: 0.1}}
  ucb1: {agent: ucb1}
  ucb1-tuned: {agent: ucb1-tuned}
confirm: 0

x-study:
  shows: "Auer et al. 2002: UCB1-Tuned's regret on seven bandits, and how regret grows"
  cost: 3.3 core-minutes
  measures: [regret, regret_growth]
  quick: [steps=2k, seeds=5]
  notes:
    - regret_growth is the regret of the second half of the plays over that of the first. It is 1
      where regret grows linearly, and falls towards 0 where it grows as the logarithm.
  differences:
    - Regret is the sum of the gaps of the arms played, which leaves out the noise of the rewards.
    - The paper's figures show neither UCB1 nor a fixed epsilon.
  published:
    - cite: Auer et al. 2002, figures 6 to 12
      read: plot
      runs: 100
      relative_precision: 0.03
      figures:
        problem-1: {ucb1-tuned: 9}
        problem-2: {ucb1-tuned: 28}
        problem-3: {ucb1-tuned: 23}
        problem-11: {ucb1-tuned: 80}
        problem-12: {ucb1-tuned: 146}
        problem-13: {ucb1-tuned: 234}
        problem-14: {ucb1-tuned: 215}
