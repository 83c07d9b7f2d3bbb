"""Elementwise ops, reductions, segments, matrix products and random numbers."""

import numpy as np
from cases import Case, benchmarks
from cases_math import BINARY, GRADIENTS, UNARY, positional

LARGE = [512, 512]


def floats(draw, *shape, dtype=np.float32):
    return draw.ordinary(list(shape), dtype)


def fractions(draw, shape, dtype):
    """Inside the domain of nearly every function."""
    return draw.rng.uniform(0.1, 0.9, shape).astype(dtype)


@benchmarks
def unary(draw):
    for op, dtypes in UNARY.items():
        for dtype in (dtype for dtype in (np.float32, np.float64) if dtype in dtypes):
            yield dtype.__name__, positional(op, fractions(draw, LARGE, dtype) + (op == "Acosh"))
    yield "small", positional("Tanh", floats(draw, 7))
    yield "half", positional("Tanh", floats(draw, *LARGE, dtype=np.float16))
    yield "large", positional("LeakyRelu", floats(draw, *LARGE))
    for op in ("ComplexAbs", "Exp"):
        yield "complex", positional(op, floats(draw, *LARGE, dtype=np.complex64))


@benchmarks
def binary(draw):
    for op, dtypes in (BINARY | GRADIENTS).items():
        dtype = next(dtype for dtype in (np.float32, np.int32, np.bool_) if dtype in dtypes)
        yield "large", positional(op, *(fractions(draw, LARGE, dtype) for _ in range(2)))
    for x, y in [([7], [7]), ([90000, 3], [3]), ([90000, 3], [90000, 1]), ([9000, 30], [9000, 1]), ([512, 1], [512])]:
        yield f"{x}+{y}", positional("AddV2", floats(draw, *x), floats(draw, *y))
    for dtype in (np.float16, np.int8, np.int64, np.complex64):
        yield dtype.__name__, positional("Mul", floats(draw, *LARGE, dtype=dtype), floats(draw, *LARGE, dtype=dtype))
    x = floats(draw, *LARGE)
    yield "negative", positional("Pow", x, np.float32(3))
    yield "int32", positional("FloorMod", draw.indices(LARGE, 1 << 30), np.int32(1000))
    yield "large", positional("ClipByValue", x, np.float32(-1), np.float32(1))
    yield "large", positional("SelectV2", x > 0, x, np.float32(0))
    yield "rows", positional("Select", x[0] > 0, x, x)
    yield "five", Case("AddN", inputs=[x] * 5)


@benchmarks
def reduce(draw):
    for shape, axis in [
        ([7], 0),
        ([1 << 20], 0),
        (LARGE, 0),
        (LARGE, 1),
        ([90000, 3], 0),
        ([90000, 3], 1),
        ([3, 90000], 0),
        ([64, 64, 64], 1),
    ]:
        for op in ("Sum", "Max", "ArgMax", "Cumsum"):
            yield f"{shape} along {axis}", positional(op, floats(draw, *shape), np.int32(axis))
    for op, dtype in [
        ("Sum", np.float16),
        ("Mean", np.int32),
        ("Mean", np.float32),
        ("EuclideanNorm", np.float32),
        ("Any", np.bool_),
    ]:
        yield dtype.__name__, positional(op, floats(draw, *LARGE, dtype=dtype), np.int32(1))
    yield "large", positional("L2Loss", floats(draw, *LARGE))


@benchmarks
def segments(draw):
    for rows, width, count in [(8, 4, 3), (4096, 128, 256), (200000, 1, 1000), (50000, 3, 20000)]:
        label = f"{rows}x{width} in {count}"
        x, ids, used = floats(draw, rows, width), draw.indices([rows], count), draw.indices([rows], rows)
        yield label, positional("UnsortedSegmentSum", x, ids, np.int32(count))
        yield label, positional("SegmentSum", x, np.sort(ids))
        yield label, positional("SparseSegmentMean", x, used, np.sort(ids))
        for op in ("SparseSegmentMeanGrad", "SparseSegmentSumGradV2"):
            yield label, positional(op, x[:count], used, np.sort(ids), np.int32(rows))


@benchmarks
def products(draw):
    sizes = [
        (4, 4, 4),
        (64, 64, 64),
        (1024, 1024, 1024),
        (32, 256, 1024),
        (1, 1024, 1024),
        (4, 1024, 1024),
        (1024, 1024, 1),
        (1000, 784, 10),
        (333, 77, 201),
        (27, 50000, 32),
    ]
    for rows, depth, columns in sizes:
        for form in ("NN", "TN", "NT"):
            a = floats(draw, *[rows, depth][:: -1 if form[0] == "T" else 1])
            b = floats(draw, *[depth, columns][:: -1 if form[1] == "T" else 1])
            yield (
                f"{rows}x{depth}x{columns} {form}",
                positional("MatMul", a, b, transpose_a=form[0] == "T", transpose_b=form[1] == "T"),
            )
    for dtype in (np.float64, np.float16, np.int32, np.int64, np.complex64):
        yield dtype.__name__, positional("MatMul", *[floats(draw, 256, 256, dtype=dtype)] * 2)
    for shape in ([5000, 4, 4], [64, 64, 64]):
        yield str(shape), positional("BatchMatMulV2", *[floats(draw, *shape)] * 2)
    heads = floats(draw, 8, 64, 8, 32)
    for equation in ("bqhd,bkhd->bhqk", "abcd,abcd->ab", "abcd->da"):
        yield equation, Case("Einsum", inputs=[heads] * (1 + equation.count(",")), equation=equation)


@benchmarks
def random(draw):
    for shape in (np.int32([7]), np.int32(LARGE)):
        for op in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal"):
            yield str(shape), positional(op, shape, dtype=np.float32)
        yield str(shape), positional("RandomUniformInt", shape, np.int32(0), np.int32(1000))
        yield str(shape), positional("StatelessRandomUniformV2", shape, np.uint64([1]), np.uint64([2, 3]), np.int32(1))
    for shape in ([200000], LARGE):
        yield str(shape), positional("RandomShuffle", floats(draw, *shape))
