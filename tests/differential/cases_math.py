"""Elementwise ops, reductions, segments, matrix products and random numbers."""

import inspect

import numpy as np
import tensorflow as tf
from cases import ALL, COMPLEX, FLOATING, INDEX, INTEGER, NUMERIC, REAL, SIGNED, STRING, Case, generates

INEXACT = FLOATING + COMPLEX
WIDE = [np.float32, np.float64]
HALVES = FLOATING[:2]

# The dtypes of each op.
UNARY = {
    op: dtypes
    for ops, dtypes in [
        ("Sqrt Rsqrt Reciprocal Exp Expm1 Log Log1p Sigmoid", INEXACT),
        ("Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh", INEXACT),
        ("Erf Erfc Lgamma Floor Ceil Rint IsNan IsInf IsFinite Elu Selu Softplus Softsign", FLOATING),
        ("Neg Sign", INEXACT + SIGNED),
        ("Abs", FLOATING + SIGNED),
        ("Round", FLOATING),  # TensorFlow's kernel turns every integer into 0.
        ("Square", NUMERIC),
        ("Relu Relu6", REAL),
        ("Invert", INTEGER),
        ("LogicalNot", [np.bool_]),
        ("Conj", COMPLEX),
    ]
    for op in ops.split()
}
BINARY = {
    op: dtypes
    for ops, dtypes in [
        ("AddV2 Sub Mul Div", NUMERIC),
        ("Add", [*NUMERIC, STRING]),
        ("RealDiv MulNoNan DivNoNan Xdivy Xlogy Xlog1py", INEXACT),
        ("FloorDiv FloorMod TruncateDiv Maximum Minimum Less LessEqual Greater GreaterEqual", REAL),
        ("TruncateMod", WIDE + INDEX),
        ("Pow", INEXACT + SIGNED),
        ("SquaredDifference", INEXACT + INDEX),
        ("Atan2", FLOATING),
        ("Equal NotEqual", ALL),
        ("LogicalAnd LogicalOr", [np.bool_]),
        ("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", INTEGER),
    ]
    for op in ops.split()
}
GRADIENTS = {
    op: dtypes
    for ops, dtypes in [
        ("SigmoidGrad TanhGrad SqrtGrad RsqrtGrad ReciprocalGrad", INEXACT),
        ("ReluGrad Relu6Grad", REAL),
        ("EluGrad SeluGrad SoftplusGrad SoftsignGrad LeakyReluGrad", FLOATING),
    ]
    for op in ops.split()
}


def positional(op, *inputs, **attributes):
    """A case whose inputs are given in order."""
    names = inspect.signature(getattr(tf.raw_ops, op)).parameters
    return Case(op, **dict(zip(names, inputs, strict=False)), **attributes)


def terms(draw, shape, dtype):
    """Values for a sum. TensorFlow rounds a sum of halves at each step, so theirs are few whole numbers."""
    if dtype in HALVES:
        return (draw.ordinary(shape, np.int8) // 6).astype(dtype)
    return draw.values(shape, dtype) if dtype in FLOATING else draw.ordinary(shape, dtype)


def factors(draw, shape, dtype):
    """Values whose products neither overflow nor vanish."""
    if dtype in WIDE + COMPLEX:
        return np.asarray(1 + draw.ordinary(shape, dtype) / 16, dtype)
    return np.asarray(draw.rng.choice([1, 1, 1, -1, -1, 0], shape)).astype(dtype)


def operands(draw, op, shape, dtypes):
    dtype = draw.choice(REAL if op.endswith(("Max", "Min")) else dtypes)
    return (factors if op.lower().endswith("prod") else terms)(draw, shape, dtype)


def index(draw, values):
    return np.asarray(values, draw.choice(INDEX))


@generates(*UNARY)
def unary(draw, op):
    x = draw.values(draw.shape(), draw.choice(UNARY[op]))
    if op in ("Erf", "Erfc"):
        x = np.clip(x, -100, 100).astype(x.dtype)  # TensorFlow gives NaN for an infinite double.
    return positional(op, x * x.dtype.type(4) if x.dtype in FLOATING and draw.chance() else x)


@generates("Real", "Imag", "ComplexAbs", "Angle")
def complex_part(draw, op):
    x = draw.values(draw.shape(), draw.choice(COMPLEX))
    return positional(op, x, Tout=x.real.dtype)


@generates("Complex")
def make_complex(draw, op):
    shape, which = draw.shape(), draw.integer(0, 1)
    parts = [draw.ordinary(draw.broadcastable(shape), WIDE[which]) for _ in range(2)]
    return positional(op, *parts, Tout=COMPLEX[which])


@generates("Cast")
def cast(draw, op):
    source, target = (draw.choice([*NUMERIC, np.bool_]) for _ in range(2))
    x = (draw.ordinary if source not in INTEGER and target in INTEGER else draw.values)(draw.shape(), source)
    if source in INEXACT and target in INTEGER:  # A number outside the integer's range is undefined behaviour.
        x = np.asarray((x if target in SIGNED else np.abs(x)) * 20).astype(source)
    return Case(op, x=x, DstT=target, Truncate=draw.chance(0.3))


@generates("Range")
def numbers(draw, op):
    dtype = draw.choice(WIDE + INDEX)
    start, limit, delta = (np.asarray(draw.ordinary([], dtype) * scale, dtype) for scale in (9, 9, 1))
    if draw.chance(0.9):
        delta = np.asarray(np.copysign(delta, limit - start), dtype)
    return positional(op, start, limit, delta).loosened(10)


@generates("LeakyRelu")
def leaky_relu(draw, op):
    return positional(op, draw.values(draw.shape(), draw.choice(FLOATING)), alpha=draw.choice([0.2, -1.5, 3.0]))


@generates(*BINARY)
def binary(draw, op):
    shape, dtype = draw.shape(), draw.choice(BINARY[op])
    x = draw.values(draw.broadcastable(shape), dtype)
    y = draw.values(draw.shape() if draw.chance(0.05) else draw.broadcastable(shape), dtype)
    if dtype in INTEGER and op.endswith(("Div", "Mod", "Pow")) and (op == "TruncateDiv" or draw.chance(0.9)):
        # For some dtypes, TensorFlow's TruncateDiv calls a division by zero an internal error.
        y = np.where(y <= 0 if op == "Pow" else y == 0, dtype(3), y)
    if dtype in SIGNED and op.endswith(("Div", "Mod")):
        y = np.where(y == -1, dtype(-2), y)  # The lowest integer over -1 would end this process.
    return positional(op, x, y, **({"incompatible_shape_error": draw.chance()} if op in ("Equal", "NotEqual") else {}))


@generates(*GRADIENTS)
def gradient(draw, op):
    shape, dtype = draw.shape(), draw.choice(GRADIENTS[op])
    return positional(op, draw.values(shape, dtype), draw.values(shape, dtype))


@generates("AddN")
def add_n(draw, op):
    shape, dtype = draw.shape(), draw.choice(NUMERIC)
    return Case(op, inputs=[terms(draw, shape, dtype) for _ in range(draw.integer(1, 10))])


@generates("ClipByValue")
def clip(draw, op):
    shape, dtype = draw.shape(), draw.choice(NUMERIC)
    bounds = [draw.ordinary(draw.choice([shape, [], draw.broadcastable(shape)]), dtype) for _ in range(2)]
    return positional(op, draw.values(shape, dtype), *bounds)


@generates("Select", "SelectV2")
def select(draw, op):
    shape, dtype = draw.shape(), draw.choice(ALL)
    if op == "Select":
        shapes = [draw.choice([shape, shape[:1], []]), shape, shape]
    else:
        shapes = [draw.broadcastable(shape) for _ in range(3)]
    return positional(op, *map(draw.values, shapes, [np.bool_, dtype, dtype]))


@generates("Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm", "All", "Any")
def reduce(draw, op):
    shape = draw.shape()
    axes = [axis - draw.choice([0, len(shape)]) for axis in range(len(shape)) if draw.chance()]
    axes += [draw.axis(len(shape))] if draw.chance(0.05) else []
    x = operands(
        draw, op, shape, {"All": [np.bool_], "Any": [np.bool_], "EuclideanNorm": INEXACT + INDEX}.get(op, NUMERIC)
    )
    return positional(op, x, index(draw, axes), keep_dims=draw.chance()).loosened(10)


@generates("L2Loss")
def l2_loss(draw, op):
    return positional(op, terms(draw, draw.shape(max_rank=2), draw.choice(FLOATING)))


@generates("ArgMax", "ArgMin")
def arg_extreme(draw, op):
    shape = draw.shape(min_rank=1) if draw.chance(0.8) else [3, draw.integer(500, 1500)]
    x = draw.ordinary(shape, draw.choice([*REAL, np.bool_]))
    return positional(op, x, index(draw, draw.axis(len(shape))), output_type=draw.choice(INDEX))


@generates("Cumsum", "Cumprod")
def scan(draw, op):
    shape = draw.shape(min_rank=1)
    x, axis = operands(draw, op, shape, NUMERIC), index(draw, draw.axis(len(shape)))
    return positional(op, x, axis, exclusive=draw.chance(), reverse=draw.chance())


def sorted_ids(draw, count):
    """Now and then they are not sorted, or not all valid."""
    ids = np.sort(draw.indices([count], 6))
    if count and draw.chance(0.1):
        ids[draw.integer(0, count - 1)] = draw.integer(-2, 7)
    return index(draw, ids)


def row_numbers(draw, shape, limit, least=0):
    return index(draw, draw.indices(shape, limit - least + draw.chance(0.1)) + least)


@generates("SegmentSum", "SegmentMean", "SegmentProd", "SegmentMax", "SegmentMin")
def sorted_segments(draw, op):
    shape = draw.shape(min_rank=1, max_rank=3)
    x = operands(draw, op, shape, INEXACT + INDEX if op == "SegmentMean" else NUMERIC)
    if op in ("SegmentMax", "SegmentMin"):  # Whether TensorFlow keeps a NaN depends on its row and its column.
        x[x != x] = 1
    return positional(op, x, sorted_ids(draw, shape[0] + draw.chance(0.03)))


@generates("UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMax", "UnsortedSegmentMin")
def unsorted_segments(draw, op):
    shape, count = draw.shape(min_rank=1, max_rank=3), draw.size()
    ids = row_numbers(draw, shape[: draw.integer(0, len(shape))], count, least=-1)
    return positional(op, operands(draw, op, shape, NUMERIC), ids, index(draw, count))


def sparse_ops(*forms):
    return [f"SparseSegment{kind}{form}" for kind in ("Sum", "Mean", "SqrtN") for form in forms]


@generates(*sparse_ops("", "WithNumSegments"))
def sparse_segments(draw, op):
    shape, used = draw.shape(min_rank=1, max_rank=3), draw.size(20)
    x = terms(draw, shape, draw.choice(REAL if "Sum" in op else FLOATING))
    count = [index(draw, draw.integer(5, 8))] if op.endswith("Segments") else []
    return positional(op, x, row_numbers(draw, [used], shape[0]), sorted_ids(draw, used), *count)


@generates(*sparse_ops("Grad", "GradV2"))
def sparse_segment_gradients(draw, op):
    used, rows = draw.integer(1, 20), draw.size()  # With no indices, TensorFlow leaves the output uninitialised.
    dy = terms(draw, [6, *draw.shape(max_rank=2)], draw.choice(FLOATING))
    return positional(op, dy, row_numbers(draw, [used], rows), sorted_ids(draw, used), np.int32(rows))


@generates("MatMul", "BatchMatMulV2", "BatchMatMulV3")
def product(draw, op):
    batch = [] if op == "MatMul" else draw.shape(max_rank=2, most=3)
    rows, depth, columns = (draw.size(draw.choice([2, 6, 70] if batch else [2, 6, 70, 900])) for _ in range(3))
    dtype, flips = draw.choice(INEXACT + INDEX), [draw.chance(), draw.chance()]
    a, b = (
        (terms if dtype in HALVES else type(draw).ordinary)(
            draw, draw.broadcastable(batch) + sides[:: -1 if flip else 1], dtype
        )
        for sides, flip in zip([[rows, depth], [depth + draw.chance(0.03), columns]], flips, strict=True)
    )
    attributes = dict(zip(["transpose_a", "transpose_b"] if op == "MatMul" else ["adj_x", "adj_y"], flips, strict=True))
    return positional(op, a, b, **attributes, **({"Tout": dtype} if op.endswith("3") else {})).loosened(20)


@generates("Cross")
def cross(draw, op):
    shape, dtype = [*draw.shape(), 2 if draw.chance(0.05) else 3], draw.choice(REAL)
    return positional(op, draw.ordinary(shape, dtype), draw.ordinary(shape, dtype))


@generates("Einsum")
def einsum(draw, op):
    sizes = {label: draw.size(4) for label in "abcde"}
    dotted, dtype = draw.shape(max_rank=2, most=3), draw.choice(INEXACT + INDEX)

    def subscripts(labels, with_dots):
        chosen = [draw.choice(labels) for _ in range(draw.integer(0, 4) if labels else 0)]
        if with_dots:
            chosen.insert(draw.integer(0, len(chosen)), "...")
        return chosen

    inputs = [subscripts("abcde", draw.chance(0.3)) for _ in range(draw.integer(1, 2))]
    labels = [label for each in inputs for label in each]
    output = subscripts([label for label in labels if label in sizes], "..." in labels and draw.chance(0.95))
    shapes = [[n for x in each for n in ([sizes[x]] if x in sizes else draw.broadcastable(dotted))] for each in inputs]
    equation = f"{','.join(map(''.join, inputs))}->{''.join(output)}"
    return Case(
        op,
        inputs=[terms(draw, shape, dtype) if dtype in HALVES else draw.ordinary(shape, dtype) for shape in shapes],
        equation=equation,
    ).loosened(10)


def seeds(draw):
    return {"seed": draw.integer(-(2**40), 2**40), "seed2": draw.integer(1, 2**62)}


def bounds(draw):
    dtype = draw.choice(INDEX)
    low = draw.choice([-3, 0, np.iinfo(dtype).min])
    return dtype(low), dtype(draw.choice([low, 7, 1000, np.iinfo(dtype).max]))


@generates("RandomUniform", "RandomStandardNormal", "TruncatedNormal", "RandomUniformInt")
def stateful_random(draw, op):
    shape = index(draw, draw.shape())
    if op.endswith("Int"):
        return positional(op, shape, *bounds(draw), **seeds(draw))
    return positional(op, shape, dtype=draw.choice(FLOATING), **seeds(draw)).loosened(0)


@generates("RandomShuffle")
def shuffle(draw, op):
    return positional(op, draw.values(draw.shape(), draw.choice(ALL)), **seeds(draw))


@generates("StatelessRandomGetKeyCounter")
def key_and_counter(draw, op):
    return positional(op, draw.values([2 + draw.chance(0.05)], draw.choice(INDEX)))


@generates(
    *(f"StatelessRandom{kind}V2" for kind in ("Uniform", "UniformInt", "UniformFullInt", "Normal")),
    "StatelessTruncatedNormalV2",
)
def stateless_random(draw, op):
    key, counter = (draw.rng.integers(0, 2**64, [size], np.uint64) for size in (1, draw.integer(2, 3)))
    if draw.chance():
        counter[0] = 2**64 - draw.integer(1, 40)
    shape = draw.shape()
    algorithm = 2 if all(shape) and draw.chance(0.1) else draw.choice([1, 3])
    inputs = [index(draw, shape), key, counter, np.int32(algorithm)]
    if op.endswith("UniformIntV2"):
        return positional(op, *inputs, *bounds(draw))
    dtypes = [*INDEX, np.uint32, np.uint64] if "Int" in op else FLOATING
    return positional(op, *inputs, dtype=draw.choice(dtypes)).loosened(0)
