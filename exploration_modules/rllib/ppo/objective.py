"""PPO's mathematics: drawing actions, advantages, and the gradient of the loss.

Both engines call these. A network's outputs are [outputs, samples]: the logits or means, then the
value of the task's reward and the value of the bonus.
"""

from typing import Any

import numpy as np
from numba import boolean, float32, float64, int64, void

from exploration_modules.rllib.ppo.architecture import VALUES
from exploration_modules.rllib.ppo.simd import inline, kernel, routine

LOG_PROB, ADVANTAGE, RETURNS, ACTION = 0, 1, 2, 2 + VALUES
"""Fields of a sample: there is one return for each value, and one field for each action entry."""
SCRATCH_ROWS = 4
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


@inline
def _exp(x: Any) -> Any:
    """Return e**x to float32's precision, within e**-60 and e**60, in a form that vectorises."""
    x = float32(-60) if x < -60 else x
    x = float32(60) if x > 60 else x
    twos = np.floor(x * float32(1.442695041) + _HALF)
    r = x - twos * float32(0.693359375) + twos * float32(2.12194440e-4)  # ln 2, in two parts
    series = float32(1 / 120) + r * float32(1 / 720)
    series = _HALF + r * (float32(1 / 6) + r * (float32(1 / 24) + r * series))
    return (_ONE + r * (_ONE + r * series)) * np.int32((np.int32(twos) + 127) << 23).view(
        np.float32
    )


@inline
def _log(x: Any) -> Any:
    """Return ln x, for x of 1 or more, to float32's precision, in a form that vectorises."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(bits - 0x3F3504F3) >> 23  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    mantissa = np.int32(bits - (twos << 23)).view(np.float32)
    z = (mantissa - _ONE) / (mantissa + _ONE)
    z2 = z * z
    series = float32(2) + z2 * (float32(2 / 3) + z2 * (float32(2 / 5) + z2 * float32(2 / 7)))
    return z * series + float32(np.int32(twos)) * float32(0.693147181) + (x - x)


@routine
def _log_softmax(outputs: Any, first: int, stop: int, count: int, scratch: Any) -> None:
    """Turn rows `first` to `stop` of the outputs from logits into log-probabilities."""
    top, mass = scratch[0], scratch[1]
    for i in range(count):
        top[i], mass[i] = -np.inf, 0
    for row in range(first, stop):
        logits = outputs[row]
        for i in range(count):
            top[i] = max(top[i], logits[i])
    for row in range(first, stop):
        logits = outputs[row]
        for i in range(count):
            logits[i] -= top[i]
            mass[i] += _exp(logits[i])
    for i in range(count):
        mass[i] = _log(mass[i])
    for row in range(first, stop):
        logits = outputs[row]
        for i in range(count):
            logits[i] -= mass[i]


@kernel(
    void(
        *(float32[:, :, ::1], float32[:, ::1], int64[::1], int64[::1], float32[:, :, ::1]),
        *(boolean, float32[:, :, ::1]),
    )
)
def sample(
    outputs: Any, weights: Any, runs: Any, choices: Any, noise: Any, greedy: bool, samples: Any
) -> None:
    """Write the actions of the given runs, and their log-probabilities up to a constant.

    Args:
        outputs: [runs, outputs, envs]. The logits are overwritten.
        weights: [runs, weights], which begin with the log spreads of continuous actions.
        noise: [runs, envs, entries], uniform for choices and normal for continuous actions.
        samples: [runs, envs, fields].
    """
    envs = outputs.shape[2]
    scratch = np.empty((SCRATCH_ROWS, envs), np.float32)
    for run in runs:
        heads, drawn = outputs[run], samples[run]
        for env in range(envs):
            drawn[env, LOG_PROB] = 0
        first = 0
        for entry in range(noise.shape[2]):
            if choices.size == 0:
                log_std = weights[run, entry]
                for env in range(envs):
                    z = _ZERO if greedy else noise[run, env, entry]
                    action = heads[entry, env] + z * _exp(log_std)
                    # A failed run's environments are still stepped, and may refuse NaN.
                    drawn[env, ACTION + entry] = action if np.isfinite(action) else 0
                    drawn[env, LOG_PROB] -= _HALF * z * z + log_std
                continue
            stop = first + choices[entry]
            _log_softmax(heads, first, stop, envs, scratch)
            for env in range(envs):
                chosen, below = first, _ZERO
                for row in range(first + 1, stop):
                    if greedy:
                        chosen = row if heads[row, env] > heads[chosen, env] else chosen
                    else:
                        below += _exp(heads[row - 1, env])
                        chosen += below <= noise[run, env, entry]
                drawn[env, ACTION + entry] = chosen - first
                drawn[env, LOG_PROB] += heads[chosen, env]
            first = stop


@kernel(
    float32[:, ::1](
        *(float32[:, :], float32[:, :], boolean[:, :], boolean[:, :], boolean[:, :]),
        *(boolean[:, :], float64, float64),
    )
)
def advantages(
    rewards: Any,
    values: Any,
    terminated: Any,
    ended: Any,
    valid: Any,
    skipped: Any,
    gamma: float,
    gae_lambda: float,
) -> Any:
    """Return generalised advantage estimates (Schulman et al. 2016), [time, envs].

        A[t] = r[t] + gamma V[t+1] (1 - terminated[t]) - V[t] + gamma lambda (1 - ended[t]) A[t+1]

    `values` has one more row than the rest. After a truncation, V[t+1] is the value of the
    episode's final observation. A step that is not `valid` has no advantage; the sum passes over
    it if it is `skipped`, and otherwise stops there.
    """
    horizon, envs = rewards.shape
    result = np.empty((horizon, envs), np.float32)
    for env in range(envs):
        following, advantage = float64(values[horizon, env]), 0.0
        for t in range(horizon - 1, -1, -1):
            result[t, env] = 0
            if skipped[t, env]:
                continue
            if valid[t, env]:
                error = rewards[t, env] - float64(values[t, env])
                error += 0.0 if terminated[t, env] else gamma * following
                advantage = error + (0.0 if ended[t, env] else gamma * gae_lambda * advantage)
                result[t, env] = advantage
            else:
                advantage = 0.0
            following = float64(values[t, env])
    return result


@kernel(float64[:, ::1](float32[:, :], boolean[:, :], float64, float64[::1]))
def discounted_sums(rewards: Any, filler: Any, gamma: float, latest: Any) -> Any:
    """Return S[t] = gamma S[t-1] + r[t] within each episode. `latest` is S[-1], and is updated."""
    sums = np.empty(rewards.shape, np.float64)
    for t in range(len(rewards)):
        for env in range(len(latest)):
            latest[env] = 0.0 if filler[t, env] else gamma * latest[env] + rewards[t, env]
            sums[t, env] = latest[env]
    return sums


@routine
def loss_gradient(
    outputs: Any,
    fields: Any,
    count: int,
    choices: Any,
    log_stds: Any,
    log_std_gradient: Any,
    coefficients: Any,
    scratch: Any,
) -> None:
    """Replace the outputs of `count` samples by the gradient of their share of the loss.

        loss = share * sum(-min(ratio A, clip(ratio) A) - entropy H + value_weight (V - R)^2 / 2)

    Args:
        fields: [fields, samples].
        log_std_gradient: Is added to.
        coefficients: share, clip, entropy and value_weight.
    """
    share, clip, entropy, value_weight = coefficients
    entries = len(fields) - ACTION
    pull, spread = scratch[2], scratch[3]
    old_log_probs, advantage = fields[LOG_PROB], fields[ADVANTAGE]
    for i in range(count):
        pull[i] = -old_log_probs[i]
    first = 0
    for entry in range(entries):
        actions = fields[ACTION + entry]
        if choices.size == 0:
            means, log_std = outputs[entry], log_stds[entry]
            precision = _exp(-log_std)
            for i in range(count):
                means[i] = (actions[i] - means[i]) * precision
                pull[i] -= _HALF * means[i] * means[i] + log_std
            continue
        _log_softmax(outputs, first, first + choices[entry], count, scratch)
        for choice in range(choices[entry]):
            log_probs, code = outputs[first + choice], float32(choice)
            for i in range(count):
                pull[i] += log_probs[i] * float32(actions[i] == code)
        first += choices[entry]

    # From here on, `pull` is the loss's derivative by the action's log-probability.
    for i in range(count):
        ratio = _exp(pull[i])
        excess = (ratio - _ONE) * np.sign(advantage[i])
        pull[i] = -share * ratio * advantage[i] * float32(excess <= clip)

    first = 0
    for entry in range(entries):
        actions = fields[ACTION + entry]
        if choices.size == 0:
            z, precision, summed = outputs[entry], _exp(-log_stds[entry]), _ZERO
            for i in range(count):
                summed += pull[i] * (z[i] * z[i] - _ONE) - share * entropy
                z[i] *= pull[i] * precision
            log_std_gradient[entry] += summed
            continue
        for i in range(count):
            spread[i] = 0
        for choice in range(choices[entry]):
            log_probs = outputs[first + choice]
            for i in range(count):
                spread[i] -= _exp(log_probs[i]) * log_probs[i]
        for choice in range(choices[entry]):
            log_probs, code = outputs[first + choice], float32(choice)
            for i in range(count):
                p = _exp(log_probs[i])
                flattening = share * entropy * p * (log_probs[i] + spread[i])
                log_probs[i] = pull[i] * (float32(actions[i] == code) - p) + flattening
        first += choices[entry]

    for head in range(VALUES):
        values, returns = outputs[len(outputs) - VALUES + head], fields[RETURNS + head]
        for i in range(count):
            values[i] = share * value_weight * (values[i] - returns[i])
