name: deep-sea
tasks:  # 10,000 episodes of each size
  - {id: DeepSea-v0, name: size-10, kwargs: {size: 10}, steps: 100k}
  - {id: DeepSea-v0, name: size-12, kwargs: {size: 12}, steps: 120k}
  - {id: DeepSea-v0, name: size-14, kwargs: {size: 14}, steps: 140k}
  - {id: DeepSea-v0, name: size-16, kwargs: {size: 16}, steps: 160k}
  - {id: DeepSea-v0, name: size-18, kwargs: {size: 18}, steps: 180k}
  - {id: DeepSea-v0, name: size-20, kwargs: {size: 20}, steps: 200k}
  - {id: DeepSea-v0, name: size-22, kwargs: {size: 22}, steps: 220k}
  - {id: DeepSea-v0, name: size-24, kwargs: {size: 24}, steps: 240k}
  - {id: DeepSea-v0, name: size-26, kwargs: {size: 26}, steps: 260k}
  - {id: DeepSea-v0, name: size-28, kwargs: {size: 28}, steps: 280k}
  - {id: DeepSea-v0, name: size-30, kwargs: {size: 30}, steps: 300k}
  - {id: DeepSea-v0, name: size-32, kwargs: {size: 32}, steps: 320k}
  - {id: DeepSea-v0, name: size-34, kwargs: {size: 34}, steps: 340k}
  - {id: DeepSea-v0, name: size-36, kwargs: {size: 36}, steps: 360k}
  - {id: DeepSea-v0, name: size-38, kwargs: {size: 38}, steps: 380k}
  - {id: DeepSea-v0, name: size-40, kwargs: {size: 40}, steps: 400k}
  - {id: DeepSea-v0, name: size-42, kwargs: {size: 42}, steps: 420k}
  - {id: DeepSea-v0, name: size-44, kwargs: {size: 44}, steps: 440k}
  - {id: DeepSea-v0, name: size-46, kwargs: {size: 46}, steps: 460k}
  - {id: DeepSea-v0, name: size-48, kwargs: {size: 48}, steps: 480k}
  - {id: DeepSea-v0, name: size-50, kwargs: {size: 50}, steps: 500k}
seeds: 5
agent: {algorithm: q-learning, step_size: 1, gamma: 1, epsilon: 0.1}
x-count: &count {bonus: count, inputs: state-action}
methods:
  baseline: {bonus: none}
  count: {<<: *count, function: [mbie-eb, beb, ucb], scale: [0.01, 0.1, 1]}
  optimistic-count:
    <<: *count
    function: [mbie-eb, beb, ucb]
    scale: [0.01, 0.1, 1]
    agent: &optimism {epsilon: 0, initial: 1, initial_per_step: 0.1}
  optimistic-baseline: {bonus: none, agent: *optimism}
confirm: 0
resources: {pack: 2100}  # a pack costs the same at any size, so each task should have just one

x-study:
  shows: "bsuite's DeepSea protocol: the largest size that each count bonus solves, by its scale"
  cost: 16 core-minutes
  measures: [largest_size_solved, bsuite_score]
  quick: ["tasks=[{id: DeepSea-v0, kwargs: {size: 10}, steps: 20k}]", seeds=2]
  notes:
    - A size is solved once over 10% of all episodes so far have found the treasure, if that is
      before episode 2^size + 100. bsuite_score is the share of the sizes solved.
    - bsuite publishes the protocol and no reference score.
  differences:
    - The agent is tabular Q-learning on the state's number.
    - The rule is checked only at those of bsuite's logged episodes that are multiples of 200.
    - Episodes that found the treasure are inferred from the return, which undercounts their share
      by up to 0.01.
