"""What the PPO contenders share: their settings, and how they are timed. Standard library only."""

import json
import sys
import time
from collections.abc import Callable

NUM_ENVS, ROLLOUT, EPOCHS, MINIBATCH, HIDDEN = 16, 128, 4, 256, (64, 64)
LR, GAMMA, GAE_LAMBDA, CLIP, ENTROPY, MAX_GRAD_NORM = 1e-3, 0.99, 0.95, 0.2, 0.01, 0.5
REPLY = "measured:"


def serve(iterate: Callable[[], int]) -> None:
    """Time `iterate`, which trains for one iteration and returns the steps that it took.

    Replies first with the CPU seconds from the start of the process to the end of one iteration.
    Then, for each number of CPU seconds on stdin, replies with the steps per CPU second.
    """
    iterate()
    print(REPLY, json.dumps(time.process_time()), flush=True)
    for seconds in sys.stdin:
        started, steps = time.process_time(), 0
        while (spent := time.process_time() - started) < float(seconds):
            steps += iterate()
        print(REPLY, json.dumps(steps / spent), flush=True)
