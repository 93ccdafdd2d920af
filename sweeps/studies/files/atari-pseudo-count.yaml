name: atari-pseudo-count
tasks: [Freeway-v5, MontezumaRevenge-v5]
steps: 50M  # 200 million frames
seeds: 5
agent: {algorithm: ppo, clip_rewards: true, normalise_rewards: false}
methods:
  baseline: {bonus: none}
  cts: {bonus: pseudo-count, density: cts, function: mbie-eb, offset: 0.01, scale: 0.01}
confirm: 0

x-study:
  shows: "Bellemare et al. 2016: the CTS pseudo-count on Freeway and Montezuma's Revenge"
  cost: needs a cluster with GPUs; never run to its budget
  quick:
    - tasks=[Freeway-v5]
    - steps=256
    - seeds=1
    - agent.num_envs=2
    - agent.rollout=64
    - agent.minibatch=64
    - agent.epochs=1
  differences:
    - The agent is PPO with a second value head for the bonus. The paper's is A3C, which clips the
      sum of reward and bonus.
    - The score is the mean over the episodes that end in the last tenth of training.
    - The number of runs behind the published figures is not known here, so they count as one.
  published:
    - cite: Bellemare et al. 2016, table 2, with sticky actions
      read: table
      runs: 1
      precision: 0.005
      figures:
        Freeway-v5: {baseline: 0, cts: 27.33}
        MontezumaRevenge-v5: {baseline: 0.06, cts: 142.5}
