name: minigrid-zoo
tasks:
  - MiniGrid-Empty-Random-5x5-v0
  - MiniGrid-DoorKey-5x5-v0
  - MiniGrid-Unlock-v0
  - {id: MiniGrid-KeyCorridorS3R1-v0, steps: 500k}
steps: 100k
seeds: 5
agent:
  algorithm: ppo
  network: mlp
  hidden: [64, 64]
  activation: tanh
  num_envs: 8
  rollout: 128
  minibatch: 64
  epochs: 10
  lr: 2.5e-4
  anneal_lr: false
  gamma: 0.99
  gae_lambda: 0.95
  clip: 0.2
  entropy: 0
  value_weight: 1  # the Zoo's 0.5, of a loss that is twice ours
  max_grad_norm: 0.5
  normalise_observations: all
  normalise_rewards: true
  min_reward_spread: 0.1
methods:
  ppo: {bonus: none}
evaluate: {episodes: 500, greedy: true}
search: {objective: eval_return}
confirm: 0

x-study:
  shows: RL Zoo's PPO on the small MiniGrid tasks, with its greedy evaluation
  cost: 1.4 core-minutes
  measures: [eval_return, final_return]
  quick: [steps=10k, tasks.3.steps=10k, seeds=2, evaluate.episodes=10]
  differences:
    - The agent sees the 7x7 view alone; the Zoo's also gets the mission's text.
    - Evaluation is over 500 episodes; the Zoo's lasts 150,000 steps.
    - Advantages are normalised over each rollout; Stable-Baselines3 does so in each minibatch.
    - Rewards are divided by the spread of the return, but by no less than 0.1; the Zoo has no floor.
    - The tasks are envpool's C++ versions.
    - The Zoo's two 10M-step rows, MultiRoom-N4-S5 and ObstructedMaze-2Dlh, are left out. Both are 0.
  published:
    # The Zoo's deviations are over one run's episodes, and say nothing of seeds.
    - cite: RL Baselines3 Zoo, benchmark.md
      read: table
      runs: 1
      precision: 0.0005
      figures:
        MiniGrid-Empty-Random-5x5-v0: {ppo: 0.968}
        MiniGrid-DoorKey-5x5-v0: {ppo: 0.964}
        MiniGrid-Unlock-v0: {ppo: 0.963}
        MiniGrid-KeyCorridorS3R1-v0: {ppo: 0.949}
