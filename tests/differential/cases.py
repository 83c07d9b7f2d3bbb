"""What a file of cases is written with.

A `cases_*.py` file holds generators, which compare.py calls once in each round for each op that they name:

    @generates("Softmax", "LogSoftmax")
    def softmax(draw, op):
        return Case(op, logits=draw.values(draw.shape(min_rank=1), draw.choice(FLOATING)))

A `speed_*.py` file holds benchmarks, which yield a label and a case for each row of speed.py's table:

    @benchmarks
    def softmax(draw):
        yield "wide", Case("Softmax", logits=draw.ordinary([128, 10000], np.float32))
"""

import importlib
import zlib
from pathlib import Path

import numpy as np
import tensorflow as tf

bfloat16 = tf.bfloat16.as_numpy_dtype

FLOATING = [np.float16, bfloat16, np.float32, np.float64]
COMPLEX = [np.complex64, np.complex128]
SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
INDEX = [np.int32, np.int64]
INTEGER = SIGNED + UNSIGNED
REAL = FLOATING + INTEGER
NUMERIC = REAL + COMPLEX
STRING = np.object_
ALL = [*NUMERIC, np.bool_, STRING]

GENERATORS = []  # (op, function)
BENCHMARKS = []


def generates(*ops):
    """Registers `function(draw, op) -> Case` for each of these ops."""

    def register(function):
        GENERATORS.extend((op, function) for op in ops)
        return function

    return register


def benchmarks(function):
    """Registers `function(draw)`, which yields pairs of a label and a Case."""
    BENCHMARKS.append(function)
    return function


def import_files(pattern):
    for path in sorted(Path(__file__).parent.glob(pattern)):
        importlib.import_module(path.stem)


def is_tensor(argument):
    return isinstance(argument, np.ndarray | np.generic)


class Case:
    """A call of `tf.raw_ops.<op>`. NumPy arrays and scalars, alone or in lists, are inputs; the rest are attributes.

    For more than one op, such as a variable and its update, `op` may be a function. It gets the same arguments, with
    each input as a tensor of unknown shape, and returns the tensors to compare.
    """

    def __init__(self, op, /, **arguments):
        self.op = op
        self.arguments = arguments
        self.slack = 1.0

    def loosened(self, factor):
        """Multiplies the tolerance, for a long sum or a result that TensorFlow rounds more often than we do."""
        self.slack *= factor
        return self

    @property
    def name(self):
        return self.op if isinstance(self.op, str) else self.op.__name__

    def bind(self, make_input):
        """Turns each input into `make_input(array)`, and returns a function that adds the op to the graph."""

        def convert(argument):
            if isinstance(argument, list) and argument and all(map(is_tensor, argument)):
                return [convert(item) for item in argument]
            return make_input(np.asarray(argument)) if is_tensor(argument) else argument

        function = getattr(tf.raw_ops, self.op) if isinstance(self.op, str) else self.op
        arguments = {name: convert(argument) for name, argument in self.arguments.items()}
        return lambda: function(**arguments)

    def __str__(self):
        def describe(argument):
            if isinstance(argument, list):
                return f"[{', '.join(map(describe, argument))}]"
            if not is_tensor(argument):
                return repr(argument)
            array = np.asarray(argument)
            return f"{array.dtype}{list(array.shape)}" + (f"={array.ravel().tolist()}" if array.size <= 8 else "")

        return f"{self.name}({', '.join(f'{name}={describe(value)}' for name, value in self.arguments.items())})"


class Draw:
    """Random choices that depend only on `key`. Whatever is not a NumPy array is a plain Python value."""

    def __init__(self, key):
        self.rng = np.random.default_rng(zlib.crc32(key.encode()))

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def integer(self, least, most):
        return int(self.rng.integers(least, most, endpoint=True))

    def choice(self, options):
        return options[self.integer(0, len(options) - 1)]

    def size(self, most=6):
        """Mostly from 1 to `most`, and now and then 0."""
        return 0 if self.chance(0.04) else self.integer(1, most)

    def shape(self, min_rank=0, max_rank=4, most=6):
        """Sometimes one axis is long enough for whole vector registers and a remainder."""
        shape = [self.size(most) for _ in range(self.integer(min_rank, max_rank))]
        if shape and self.chance(0.25):
            shape[self.integer(0, len(shape) - 1)] = self.integer(15, 70)
        return shape

    def broadcastable(self, shape):
        """A shape that broadcasts to `shape`."""
        kept = shape[self.integer(0, len(shape)) :] if self.chance(0.3) else shape
        return [1 if self.chance(0.3) else size for size in kept]

    def axis(self, rank):
        """Counted from either end, and rarely out of range."""
        return self.choice([rank, -rank - 1]) if rank == 0 or self.chance(0.03) else self.integer(-rank, rank - 1)

    def indices(self, shape, limit, dtype=np.int32):
        """Valid positions among `limit`, or zeros if there are none."""
        return self.rng.integers(0, max(limit, 1), size=shape).astype(dtype)

    def ordinary(self, shape, dtype):
        """Small, finite values of any dtype."""
        if dtype == STRING:
            return np.asarray(self.rng.choice(np.array([b"", b"a", b"bc", b"\xff" * 40], STRING), shape), STRING)
        if dtype == np.bool_:
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype in INTEGER:
            return np.asarray(self.rng.integers(0 if dtype in UNSIGNED else -9, 10, size=shape), dtype)
        if dtype in COMPLEX:
            return np.asarray(self.rng.standard_normal(shape) + 1j * self.rng.standard_normal(shape), dtype)
        return np.asarray(self.rng.standard_normal(shape)).astype(dtype)

    def values(self, shape, dtype):
        """Like ordinary(), but one array in four has NaNs, infinities and zeros, or the extreme integers."""
        array = self.ordinary(shape, dtype)
        if dtype in FLOATING + INTEGER and self.chance(0.25):
            limits = np.iinfo(dtype) if dtype in INTEGER else None
            specials = [limits.min, limits.max, 0] if limits else [np.nan, np.inf, -np.inf, 0.0, -0.0]
            chosen = np.asarray(self.rng.random(shape) < 0.2)
            array[chosen] = self.rng.choice(np.array(specials, dtype), chosen.sum())
        return array
