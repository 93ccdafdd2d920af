"""The compiled engine's networks: forward pass, backward pass and Adam, for layers of any size.

A small network in torch spends its time between operations. Here one call trains on a whole
rollout, in the processor's caches, with the activations fused into the matrix products.
`layers` is a table of `architecture.Layer`. `work` holds a chunk of samples: the activations
that start at `offset` in one sample start at `offset * chunk` in it.
"""

from typing import Any

import numpy as np
from numba import boolean, float32, from_dtype, int64, types, void

from exploration_modules.rllib.ppo.architecture import ALIGN, DENSE, HEAD, LOOKUP, Layer
from exploration_modules.rllib.ppo.objective import SCRATCH_ROWS, loss_gradient
from exploration_modules.rllib.ppo.simd import (
    BLOCK,
    NARROW,
    WIDE,
    at_least,
    at_most,
    inline,
    kernel,
    load,
    pointer,
    routine,
    store,
    total,
    transpose,
    where_positive,
    zeros,
)

LAYER = np.dtype([(name, np.int64) for name in Layer._fields])
BETAS = (0.9, 0.999)
# What a matrix product does with its result.
_ADD, _TANH, _RELU, _TANH_SLOPE, _RELU_SLOPE = np.arange(5)
_LAYERS = from_dtype(LAYER)[::1]


@inline
def _tanh(x: Any) -> Any:
    """Return tanh within 1e-5, by Lambert's continued fraction cut off after nine terms."""
    x = at_most(at_least(x, -6.297), 6.297)  # where the fraction reaches 1
    s = x * x
    above = (((s + 990.0) * s + 135135.0) * s + 4729725.0) * s + 34459425.0
    below = (((s * 45.0 + 13860.0) * s + 945945.0) * s + 16216200.0) * s + 34459425.0
    return x * above / below


@inline
def _finish(value: Any, mode: int, other: Any, column: int, offset: int) -> Any:
    """Add to `other`; or add it as a bias and activate; or multiply by its activation's slope."""
    if mode == _TANH:
        return _tanh(value + load(other, column, value))
    if mode == _RELU:
        return at_least(value + load(other, column, value), 0.0)
    known = load(other, offset, value)
    if mode == _ADD:
        return value + known
    return value * (1.0 - known * known) if mode == _TANH_SLOPE else where_positive(known, value)


@inline
def _strip(product: Any, column: int, zero: Any) -> None:
    """Compute one vector's width of a matrix product, four rows at a time."""
    left, row_step, inner_step, right, result, rows, inner, columns, mode, other = product
    for r0 in range(0, rows, 4):
        # Past the end, the last row is computed again.
        r1, r2, r3 = min(r0 + 1, rows - 1), min(r0 + 2, rows - 1), min(r0 + 3, rows - 1)
        s0 = s1 = s2 = s3 = zero
        for k in range(inner):
            vector = load(right, k * columns + column, zero)
            s0 = s0 + left[r0 * row_step + k * inner_step] * vector
            s1 = s1 + left[r1 * row_step + k * inner_step] * vector
            s2 = s2 + left[r2 * row_step + k * inner_step] * vector
            s3 = s3 + left[r3 * row_step + k * inner_step] * vector
        s0 = _finish(s0, mode, other, column, r0 * columns + column)
        s1 = _finish(s1, mode, other, column, r1 * columns + column)
        s2 = _finish(s2, mode, other, column, r2 * columns + column)
        s3 = _finish(s3, mode, other, column, r3 * columns + column)
        store(result, r0 * columns + column, s0)
        store(result, r1 * columns + column, s1)
        store(result, r2 * columns + column, s2)
        store(result, r3 * columns + column, s3)


@routine
def _multiply(
    left: Any, steps: Any, right: Any, result: Any, sizes: Any, mode: int, other: Any
) -> None:
    """Write `_finish(left @ right)`. `steps`: left's strides. `sizes`: rows, inner, columns."""
    rows, inner, columns = sizes
    product = (left, steps[0], steps[1], right, result, rows, inner, columns, mode, other)
    for column in range(0, columns - WIDE + 1, WIDE):
        _strip(product, column, zeros(WIDE))
    if columns % WIDE:
        _strip(product, columns - NARROW, zeros(NARROW))


@routine
def _gather(inputs: Any, rows: Any, work: Any) -> None:
    width = inputs.shape[1]
    whole = width - width % 8
    source, target = pointer(inputs, 0), pointer(work, 0)
    for i in range(len(rows)):
        start = rows[i] * width
        for k in range(0, whole, 8):
            store(target, i * width + k, load(source, start + k, zeros(8)))
        for k in range(whole, width):
            target[i * width + k] = source[start + k]


@inline
def _look_up(lookup: Any, matrix: Any, target: Any, mode: int, bias: Any) -> None:
    """Multiply one-hot codes by a matrix, by adding up the rows that the codes name."""
    layer, taps, codes, width, count = lookup
    table, units, places = pointer(taps, 0), layer.outputs, layer.places
    for column in range(0, units, ALIGN):
        for i in range(count):
            tap = 0
            for place in range(places):
                summed = zeros(ALIGN)
                while tap < taps.size and table[tap] == place:
                    row = table[tap + 2] + int(codes[i * width + table[tap + 1]])
                    summed = summed + load(matrix, row * units + column, summed)
                    tap += 3
                summed = _finish(summed, mode, bias, column, column)
                store(target, (i * places + place) * units + column, summed)


@inline
def _scatter(lookup: Any, gradient: Any, errors: Any) -> None:
    """Add each place's error to the rows that `_look_up` read for it."""
    layer, taps, codes, width, count = lookup
    table, units, places = pointer(taps, 0), layer.outputs, layer.places
    for column in range(0, units, ALIGN):
        for i in range(count):
            tap = 0
            for place in range(places):
                error = load(errors, (i * places + place) * units + column, zeros(ALIGN))
                while tap < taps.size and table[tap] == place:
                    row = table[tap + 2] + int(codes[i * width + table[tap + 1]])
                    start = row * units + column
                    store(gradient, start, load(gradient, start, error) + error)
                    tap += 3


@routine
def _forward(net: Any, weights: Any, count: int, work: Any, outputs: Any) -> None:
    layers, taps, width, relu = net
    chunk = outputs.shape[1]
    for index in range(len(layers)):
        layer = layers[index]
        source, target = pointer(work, layer.source * chunk), pointer(work, layer.target * chunk)
        matrix, bias = pointer(weights, layer.weight), pointer(weights, layer.bias)
        mode, inputs = _RELU if relu else _TANH, layer.inputs
        if layer.kind == DENSE:
            sizes = (count * layer.places, inputs, layer.outputs)
            _multiply(source, (inputs, np.int64(1)), matrix, target, sizes, mode, bias)
        elif layer.kind == HEAD:
            for output in range(layer.outputs):
                row = pointer(outputs, (layer.target + output) * chunk)
                for i in range(count):
                    dot = zeros(NARROW)
                    for k in range(0, inputs, NARROW):
                        line = load(matrix, output * inputs + k, dot)
                        dot = dot + line * load(source, i * inputs + k, dot)
                    row[i] = total(dot) + bias[output]
        else:
            _look_up((layer, taps, source, width, count), matrix, target, mode, bias)


@routine
def _backward(
    net: Any, weights: Any, flipped: Any, count: int, work: Any, outputs: Any, gradient: Any
) -> None:
    """Add to the gradient. Each activation in `work` is replaced by the loss's derivative by it."""
    layers, taps, width, relu = net
    chunk, one = outputs.shape[1], np.int64(1)
    slope = _RELU_SLOPE if relu else _TANH_SLOPE
    for index in range(len(layers) - 1, -1, -1):
        layer = layers[index]
        source = pointer(work, layer.source * chunk)
        matrix, bias = pointer(gradient, layer.weight), pointer(gradient, layer.bias)
        inputs, units, rows = layer.inputs, layer.outputs, count * layer.places
        if layer.kind == HEAD:
            errors = pointer(outputs, layer.target * chunk)
            for output in range(units):
                summed = float32(0)
                for i in range(count):
                    summed += errors[output * chunk + i]
                bias[output] += summed
            _multiply(errors, (chunk, one), source, matrix, (units, rows, inputs), _ADD, matrix)
            head = pointer(weights, layer.weight)
            _multiply(errors, (one, chunk), head, source, (rows, units, inputs), slope, source)
            continue
        errors = pointer(work, layer.target * chunk)
        for column in range(0, units, NARROW):
            sums = load(bias, column, zeros(NARROW))
            for i in range(rows):
                sums = sums + load(errors, i * units + column, sums)
            store(bias, column, sums)
        if layer.kind == LOOKUP:
            _scatter((layer, taps, source, width, count), matrix, errors)
            continue
        _multiply(source, (one, inputs), errors, matrix, (inputs, rows, units), _ADD, matrix)
        if layer.source:
            back = pointer(flipped, layer.weight)
            _multiply(errors, (units, one), back, source, (rows, units, inputs), slope, source)


@routine
def _flip(layers: Any, weights: Any, flipped: Any) -> None:
    """Transpose the matrices through which errors flow back."""
    for index in range(len(layers)):
        layer = layers[index]
        if layer.kind == DENSE and layer.source:
            source, target = pointer(weights, layer.weight), pointer(flipped, layer.weight)
            inputs, outputs = layer.inputs, layer.outputs
            for row in range(0, inputs, BLOCK):
                for column in range(0, outputs, BLOCK):
                    lines = transpose(source, row * outputs + column, outputs)
                    for k in range(BLOCK):
                        store(target, (column + k) * inputs + row, lines[k])


@routine
def _adam(weights: Any, gradient: Any, means: Any, spreads: Any, step: int, rates: Any) -> bool:
    """Clip the gradient, take Adam's step and clear the gradient. Return whether it was finite."""
    lr, epsilon, max_norm = rates
    squares, values = zeros(NARROW), pointer(gradient, 0)
    for k in range(0, len(gradient), NARROW):
        part = load(values, k, squares)
        squares = squares + part * part
    norm = np.sqrt(total(squares))
    scale = float32(min(1.0, max_norm / (norm + 1e-6)))
    rate = float32(lr / (1 - BETAS[0] ** float(step)))
    unbias = float32(1 / (1 - BETAS[1] ** float(step)))
    tiny = float32(1e-30)
    for k in range(len(weights)):
        value = gradient[k] * scale
        mean = float32(BETAS[0]) * means[k] + float32(1 - BETAS[0]) * value
        spread = float32(BETAS[1]) * spreads[k] + float32(1 - BETAS[1]) * value * value
        # An idle weight's moments would decay into subnormal numbers, which are slow.
        means[k] = mean if abs(mean) > tiny else float32(0)
        spreads[k] = spread if spread > tiny else float32(0)
        weights[k] -= rate * mean / (np.sqrt(spread * unbias) + epsilon)
        gradient[k] = 0
    return np.isfinite(norm)


_NET = types.Tuple((_LAYERS, int64[:, ::1], int64, boolean))
_VECTOR, _MATRIX = float32[::1], float32[:, ::1]


@kernel(
    void(
        *(_LAYERS, int64[:, ::1], boolean, _MATRIX, int64[::1], _MATRIX, int64[:, ::1]),
        *(_VECTOR, _MATRIX, float32[:, :, ::1]),
    )
)
def predict(
    layers: Any,
    taps: Any,
    relu: bool,
    weights: Any,
    runs: Any,
    inputs: Any,
    rows: Any,
    work: Any,
    heads: Any,
    outputs: Any,
) -> None:
    """Write `outputs[run]`, [outputs, samples], of `inputs[rows[run]]`, for each of the runs."""
    net, chunk, last = (layers, taps, inputs.shape[1], relu), heads.shape[1], layers[-1]
    for run in runs:
        for start in range(0, rows.shape[1], chunk):
            taken = rows[run, start : start + chunk]
            _gather(inputs, taken, work)
            _forward(net, weights[run], len(taken), work, heads)
            for output in range(last.target, last.target + last.outputs):
                source, target = heads[output], outputs[run, output, start:]
                for i in range(len(taken)):
                    target[i] = source[i]


@kernel(
    boolean(
        *(_NET, int64[::1], int64[::1]),
        *(_VECTOR, _MATRIX, int64, _MATRIX, int64[::1], _MATRIX, int64[::1]),
        *(int64[::1], types.UniTuple(float32, 3), types.UniTuple(float32, 3)),
        *(_VECTOR, _MATRIX, _MATRIX),
    )
)
def train(
    net: Any,
    choices: Any,
    edges: Any,
    weights: Any,
    moments: Any,
    steps: int,
    inputs: Any,
    rows: Any,
    samples: Any,
    order: Any,
    bounds: Any,
    coefficients: Any,
    rates: Any,
    work: Any,
    heads: Any,
    spare: Any,
) -> bool:
    """Take a step on each minibatch `order[bounds[k]:bounds[k + 1]]`; return if all were finite.

    Args:
        steps: How many of Adam's steps came before.
        rows, samples: Each sample's row of `inputs`, and its fields.
        coefficients: clip, entropy and value_weight.
        rates: lr, adam_epsilon and max_grad_norm.
        spare: [2, weights], the first row zero.
    """
    chunk, gradient, flipped = heads.shape[1], spare[0], spare[1]
    fields = np.empty((samples.shape[1], chunk), np.float32)
    scratch = np.empty((SCRATCH_ROWS, chunk), np.float32)
    taken = np.empty(chunk, np.int64)
    for batch in range(len(bounds) - 1):
        stop = bounds[batch + 1]
        shared = (float32(1 / (stop - bounds[batch])), *coefficients)
        _flip(net[0], weights, flipped)
        for start in range(bounds[batch], stop, chunk):
            count = min(chunk, stop - start)
            for i in range(count):
                sample = np.uint64(order[start + i])  # unsigned, to skip the test for wrapping
                taken[i] = rows[sample]
                for field in range(len(fields)):
                    fields[field, i] = samples[sample, field]
            _gather(inputs, taken[:count], work)
            _forward(net, weights, count, work, heads)
            loss_gradient(heads, fields, count, choices, weights, gradient, shared, scratch)
            _backward(net, weights, flipped, count, work, heads, gradient)
        for network in range(len(edges) - 1):
            own = slice(edges[network], edges[network + 1])
            arrays = weights[own], gradient[own], moments[0, own], moments[1, own]
            if not _adam(*arrays, steps + batch + 1, rates):
                return False
    return True
