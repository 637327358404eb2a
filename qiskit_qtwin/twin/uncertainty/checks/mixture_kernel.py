"""The conditionals of a Gaussian mixture, for rows that each lack channels of their own.

With precision P, deviation δ and g = Pδ, a channel's residual from its estimate by all the others
is gᵢ / Pᵢᵢ, with variance 1 / Pᵢᵢ. Dead channels D are integrated out through the Cholesky factor
of P[D, D], so a row costs little more for having gaps, and nothing is kept for each pattern.
"""

import math

import numpy as np

from ....linalg.jit import inlined, kernel

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# A component this far below the likeliest, in log density, adds nothing that matters.
_NEGLIGIBLE = 18.0


@inlined
def _factorise(precision: np.ndarray, dead: np.ndarray, count: int, rows: np.ndarray) -> float:
    """Fill ``rows`` with L⁻¹ P[D, :], where L Lᵀ = P[D, D], and return log det L.

    Its columns D are then Lᵀ.
    """
    channels = len(precision)
    log_determinant = 0.0
    for step in range(count):
        channel = dead[step]
        for other in range(channels):
            rows[step, other] = precision[channel, other]
        for earlier in range(step):
            factor = rows[earlier, channel]
            for other in range(channels):
                rows[step, other] -= factor * rows[earlier, other]
        pivot = math.sqrt(rows[step, channel])
        log_determinant += math.log(pivot)
        scale = 1 / pivot
        for other in range(channels):
            rows[step, other] *= scale
    return log_determinant


@inlined
def _add_dead_moments(
    rows: np.ndarray,
    dead: np.ndarray,
    count: int,
    solved: np.ndarray,
    work: np.ndarray,
    shifts: np.ndarray,
    variances: np.ndarray,
) -> None:
    """Write the dead channels' conditional deviations −L⁻ᵀ ``solved``, and their variances."""
    for step in range(count):
        # Column ``step`` of L⁻¹, by forward substitution.
        shift = 0.0
        variance = 0.0
        for later in range(step, count):
            value = 1.0 if later == step else 0.0
            for between in range(step, later):
                value -= rows[between, dead[later]] * work[between]
            value /= rows[later, dead[later]]
            work[later] = value
            shift -= value * solved[later]
            variance += value * value
        shifts[dead[step]] = shift
        variances[dead[step]] = variance


@kernel
def conditionals(
    readings: np.ndarray, means: np.ndarray, precisions: np.ndarray, log_scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the fields of ``Conditionals``, in their order, for readings with NaN where dead.

    ``log_scales`` holds each component's log weight plus half the log determinant of its precision.
    """
    total, channels = readings.shape
    components = len(means)
    estimates = np.empty((total, channels))
    spreads = np.empty((total, channels))
    log_without = np.empty((total, channels))
    log_density = np.empty(total)
    distances = np.empty(total)
    likeliest = np.empty(total, np.int64)

    dead = np.empty(channels, np.int64)
    rows = np.empty((channels, channels))
    solved = np.empty(channels)
    work = np.empty(channels)
    gradient = np.empty(channels)
    diagonal = np.empty(channels)
    shifts = np.empty(channels)
    dead_variances = np.empty(channels)
    squares = np.empty(components)
    logs = np.empty(components)
    own_means = np.empty((channels, components))
    own_variances = np.empty((channels, components))
    own_logs = np.empty((channels, components))

    for row in range(total):
        count = 0
        for channel in range(channels):
            if math.isnan(readings[row, channel]):
                dead[count] = channel
                count += 1
        for k in range(components):
            precision = precisions[k]
            for channel in range(channels):
                gradient[channel] = 0.0
                diagonal[channel] = precision[channel, channel]
            for channel in range(channels):
                deviation = readings[row, channel] - means[k, channel]
                work[channel] = 0.0 if math.isnan(deviation) else deviation
                deviation = work[channel]
                for other in range(channels):
                    gradient[other] += deviation * precision[channel, other]
            square = 0.0
            for channel in range(channels):
                square += work[channel] * gradient[channel]
            log = log_scales[k] - (channels - count) * _LOG_ROOT_TWO_PI
            if count:
                log -= _factorise(precision, dead, count, rows)
                for step in range(count):
                    value = gradient[dead[step]] / rows[step, dead[step]]
                    solved[step] = value
                    square -= value * value
                    for other in range(channels):
                        gradient[other] -= value * rows[step, other]
                        diagonal[other] -= rows[step, other] * rows[step, other]
                _add_dead_moments(rows, dead, count, solved, work, shifts, dead_variances)
            squares[k] = square
            logs[k] = log = log - 0.5 * square
            for channel in range(channels):
                if math.isnan(readings[row, channel]):
                    own_means[channel, k] = means[k, channel] + shifts[channel]
                    own_variances[channel, k] = dead_variances[channel]
                    own_logs[channel, k] = log
                else:
                    variance = 1 / diagonal[channel]
                    residual = gradient[channel] * variance
                    own_means[channel, k] = readings[row, channel] - residual
                    own_variances[channel, k] = variance
                    # The density without this channel, but for the factor √(2π · variance).
                    own_logs[channel, k] = log + 0.5 * residual * gradient[channel]

        best = np.argmax(logs)
        mass = 0.0
        for k in range(components):
            if logs[k] > logs[best] - _NEGLIGIBLE:
                mass += math.exp(logs[k] - logs[best])
        likeliest[row] = best
        log_density[row] = logs[best] + math.log(mass)
        distances[row] = math.sqrt(max(squares[best], 0.0))

        for channel in range(channels):
            is_alive = not math.isnan(readings[row, channel])
            top = 0
            for k in range(components):
                if own_logs[channel, k] > own_logs[channel, top]:
                    top = k
            mass = first = second = 0.0
            for k in range(components):
                below = own_logs[channel, k] - own_logs[channel, top]
                if below > -_NEGLIGIBLE:
                    weight = math.exp(below)
                    if is_alive:
                        weight *= math.sqrt(2 * math.pi * own_variances[channel, k])
                    apart = own_means[channel, k] - own_means[channel, top]
                    mass += weight
                    first += weight * apart
                    second += weight * (own_variances[channel, k] + apart * apart)
            first /= mass
            estimates[row, channel] = own_means[channel, top] + first
            spreads[row, channel] = math.sqrt(second / mass - first * first)
            log_without[row, channel] = own_logs[channel, top] + math.log(mass)
    return estimates, spreads, log_without, log_density, distances, likeliest
