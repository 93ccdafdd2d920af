"""rejax's PPO on a gymnax task, with its seeds vmapped. Arguments: task, runs."""

import sys

import jax
from rejax import PPO

from benchmarks.peers import contender as equal

ITERATIONS = 4  # in one compiled call, so that dispatch does not count against it


def main(task: str, count: str) -> None:
    algorithm = PPO.create(
        env=task,
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": equal.HIDDEN},
        num_envs=equal.NUM_ENVS,
        num_steps=equal.ROLLOUT,
        num_epochs=equal.EPOCHS,
        num_minibatches=equal.NUM_ENVS * equal.ROLLOUT // equal.MINIBATCH,
        learning_rate=equal.LR,
        gamma=equal.GAMMA,
        gae_lambda=equal.GAE_LAMBDA,
        clip_eps=equal.CLIP,
        ent_coef=equal.ENTROPY,
        max_grad_norm=equal.MAX_GRAD_NORM,
    )

    def train(state):
        return jax.lax.fori_loop(0, ITERATIONS, lambda _, s: algorithm.train_iteration(s), state)

    keys = jax.random.split(jax.random.PRNGKey(0), int(count))
    if len(keys) == 1:
        state, compiled = jax.jit(algorithm.init_state)(keys[0]), jax.jit(train)
    else:
        state, compiled = jax.jit(jax.vmap(algorithm.init_state))(keys), jax.jit(jax.vmap(train))
    # Weakly typed leaves would have the second call compile again.
    state = jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), state)

    def iterate() -> int:
        nonlocal state
        state = jax.block_until_ready(compiled(state))
        return ITERATIONS * len(keys) * equal.NUM_ENVS * equal.ROLLOUT

    equal.serve(iterate)


if __name__ == "__main__":
    main(*sys.argv[1:])
