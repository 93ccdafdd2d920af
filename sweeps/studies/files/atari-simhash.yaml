name: atari-simhash
tasks: [Freeway-v5, Frostbite-v5, Gravitar-v5, MontezumaRevenge-v5, Solaris-v5, Venture-v5]
steps: 50M
seeds: 5
agent: {algorithm: ppo, clip_rewards: true, normalise_rewards: false}
methods:
  baseline: {bonus: none}
  pixels: {bonus: simhash, features: raw, bits: 256, offsets: false, scale: 0.01}
  autoencoder: {bonus: simhash, features: autoencoder, bits: 64, offsets: false, scale: 0.01}
confirm: 0

x-study:
  shows: "Tang et al. 2017: SimHash of pixels and of learned codes on six Atari games"
  cost: needs a cluster with GPUs; never run to its budget
  quick:
    - tasks=[Frostbite-v5]
    - steps=256
    - seeds=1
    - agent.num_envs=2
    - agent.rollout=64
    - agent.minibatch=64
    - agent.epochs=1
  notes:
    - The paper's table and its Atari settings were not checked against the original, so no
      published figure is shown.
  differences:
    - The agent is PPO; the paper's is TRPO.
    - Actions are sticky, with probability 0.25.
    - The paper's third variant, hand-made BASS features, is left out.
