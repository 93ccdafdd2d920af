"""Our PPO, driven as a sweep's worker drives it. Arguments: task, runs, bonus, settings as JSON."""

import json
import sys

from benchmarks.peers import contender as equal
from exploration_modules.rllib.ppo.pack import PPOPack
from exploration_modules.tasks import TaskSpec
from exploration_modules.training import RunSetup


def main(task: str, count: str, bonus: str = "none", settings: str = "{}") -> None:
    agent = {
        "num_envs": equal.NUM_ENVS,
        "rollout": equal.ROLLOUT,
        "epochs": equal.EPOCHS,
        "minibatch": equal.MINIBATCH,
        "hidden": equal.HIDDEN,
        "network": "mlp",
        "lr": equal.LR,
        "entropy": equal.ENTROPY,
    } | json.loads(settings)
    runs = [
        RunSetup(TaskSpec(id=task), seed, 10**8, agent=agent, bonus=bonus)
        for seed in range(int(count))
    ]
    pack = PPOPack(runs, [None] * len(runs), "cpu")

    def steps() -> int:
        return sum(member.recorder.steps for member in pack.members)

    def iterate() -> int:
        before = steps()
        pack.step()
        assert all(member.training for member in pack.members)
        return steps() - before

    equal.serve(iterate)


if __name__ == "__main__":
    main(*sys.argv[1:])
