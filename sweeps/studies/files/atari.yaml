name: atari
tasks:
  - Gravitar-v5
  - MontezumaRevenge-v5
  - Pitfall-v5
  - PrivateEye-v5
  - Solaris-v5
  - Venture-v5
steps: 491_520_000  # 30,000 rollouts of 128 x 128 steps: 1.97 billion frames
seeds: 3
agent:
  algorithm: ppo
  num_envs: 128
  rollout: 128
  epochs: 4
  minibatch: 4096
  hidden: [512]
  lr: 1e-4
  gamma: 0.999
  bonus_gamma: 0.99
  bonus_episodic: false
  gae_lambda: 0.95
  clip: 0.1
  entropy: 0.001
  clip_rewards: true
  normalise_rewards: false
methods:
  ppo: {bonus: none}
  # The paper weighs the task's advantage 2 and the bonus's 1.
  rnd: &rnd
    {bonus: rnd, scale: 0.5, normalise: return, features: 512, hidden: 512, lr: 1e-4, minibatch: 1024}
  dynamics: {<<: *rnd, bonus: next-state}
confirm: 0

x-study:
  shows: The RND, pseudo-count and SimHash tables on hard Atari games, at their real budgets
  cost: needs a cluster with GPUs; never run to its budget
  includes: [atari-pseudo-count, atari-simhash]
  quick:
    - tasks=[MontezumaRevenge-v5]
    - steps=256
    - seeds=1
    - agent.num_envs=2
    - agent.rollout=64
    - agent.minibatch=64
    - agent.epochs=1
  notes:
    - "Add --address and --set resources.gpus=1 to run it on a cluster."
  differences:
    - The policy is feed-forward over four frames; the paper's table is of a recurrent one.
    - The bonus's networks are ours, and its input statistics get no warm-up of random steps.
    - The score is the mean over the episodes that end in the last tenth of training.
  published:
    - cite: Burda et al. 2018, table 1
      read: table
      runs: 3
      precision: 0.5
      figures:
        Gravitar-v5: {rnd: 3906, ppo: 3426, dynamics: 3371}
        MontezumaRevenge-v5: {rnd: 8152, ppo: 2497, dynamics: 400}
        Pitfall-v5: {rnd: -3, ppo: 0, dynamics: 0}
        PrivateEye-v5: {rnd: 8666, ppo: 105, dynamics: 33}
        Solaris-v5: {rnd: 3282, ppo: 3387, dynamics: 3246}
        Venture-v5: {rnd: 1859, ppo: 0, dynamics: 1712}
