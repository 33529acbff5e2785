"""exp and log without a library call, so that loops over them vectorize."""

import numpy as np

from sparsecert.solvers.kernels.compilation import kernel

MAX_EXPONENT = 300.0  # exp clips its argument here, so that the square of its result is a normal number.
SERIES_RANGE = 0.34  # Just under ln(2) / 2, up to which the series for exp is accurate.

LN_2 = 0.6931471805599453
LOG2_E = 1.4426950408889634
MANTISSA_BITS = 52
EXPONENT_BIAS = 1023
BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD


@kernel
def exp_remainder(x: float) -> float:
    """``(exp(x) - 1 - x) / x²`` for x within ``SERIES_RANGE`` of zero, by Taylor's series."""
    series = 1 / 362880 + x * (1 / 3628800 + x * (1 / 39916800 + x * (1 / 479001600)))
    series = 1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x * series)))
    return 1 / 2 + x * (1 / 6 + x * (1 / 24 + x * series))


@kernel
def exp(x: float) -> float:
    """exp of x clipped to ``MAX_EXPONENT`` on both sides."""
    x = min(max(x, -MAX_EXPONENT), MAX_EXPONENT)
    twos = np.floor(x * LOG2_E + 0.5)
    rest = x - twos * LN_2
    power_of_two = np.int64((np.int64(twos) + EXPONENT_BIAS) << MANTISSA_BITS).view(np.float64)
    return (1 + rest * (1 + rest * exp_remainder(rest))) * power_of_two


@kernel
def log(x: float, x_less_one: float) -> float:
    """log of x. Near 1 it reads ``x_less_one``, so a caller who knows that better than x loses no digits.

    At zero it is finite, so that 0 * log(0) is 0.
    """
    bits = np.float64(x).view(np.int64)
    twos = (bits - BITS_OF_ROOT_HALF) >> MANTISSA_BITS  # Leaves a mantissa between sqrt(1/2) and sqrt(2).
    mantissa = np.int64(bits - (twos << MANTISSA_BITS)).view(np.float64)
    ratio = (x_less_one if twos == 0 else mantissa - 1) / (mantissa + 1)
    square = ratio * ratio  # The mantissa's log is 2 artanh(ratio).
    series = 1 / 11 + square * (1 / 13 + square * (1 / 15 + square * (1 / 17 + square * (1 / 19))))
    series = 1 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7 + square * (1 / 9 + square * series))))
    return 2 * ratio * series + twos * LN_2
