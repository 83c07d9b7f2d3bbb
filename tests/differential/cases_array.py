"""Generators for the ops that read shapes, rearrange tensors or go by indices."""

import numpy as np
from cases import ALL, FLOATING, INDEX, NUMERIC, REAL, SIGNED, STRING, Case, generates
from tensorflow import raw_ops


def anything(draw, min_rank=0, max_rank=4, dtypes=ALL):
    return draw.values(draw.shape(min_rank, max_rank), draw.choice(dtypes))


def ints(draw, values, dtypes=INDEX):
    """The values as a tensor, rarely with one of them wrong."""
    array = np.array(values, draw.choice(dtypes))
    if array.size and draw.chance(0.05):
        array.flat[draw.integer(0, array.size - 1)] = draw.choice([-2, 71])
    return array


def positions(draw, shape):
    """Coordinates in some leading axes of `shape`, and the shape of what they select."""
    depth, batch = draw.integer(1, len(shape)), draw.shape(1, 2)
    columns = [draw.indices(batch, size) for size in shape[:depth]]
    return ints(draw, np.stack(columns, -1)), batch + list(shape[depth:])


def strided_slice(draw, rank):
    count, dtype = draw.integer(1, rank + 1), draw.choice(INDEX)
    masks = {f"{name}_mask": draw.integer(0, 2**count - 1) for name in ("begin", "end")}
    for name in ("ellipsis", "new_axis", "shrink_axis"):
        masks[f"{name}_mask"] = 1 << draw.integer(0, count - 1) if draw.chance(0.3) else 0
    begin, end = draw.rng.integers(-4, 5, (2, count)).astype(dtype)
    return {"begin": begin, "end": end, "strides": draw.rng.choice([1, 1, 1, 2, -1, -3], count).astype(dtype), **masks}


@generates("Shape", "ShapeN", "Size", "Rank", "Squeeze", "ZerosLike", "OnesLike", "Where", "Diag")
def one_input(draw, op):
    # TensorFlow's Where takes no scalar, and has no loop for float16.
    dtypes = [dtype for dtype in ALL if op != "Where" or dtype != np.float16]
    x = anything(draw, 1 if op == "Where" else 0, 2 if op == "Diag" else 4, dtypes)
    name = {"ZerosLike": "x", "OnesLike": "x", "Where": "condition", "Diag": "diagonal"}.get(op, "input")
    return Case(op, **{name: [x, x[None]] if op == "ShapeN" else x})


@generates("Reshape")
def reshape(draw, op):
    x = anything(draw)
    sizes = draw.rng.permutation([*x.shape, 1])
    sizes[0] = -1 if draw.chance() else sizes[0]
    return Case(op, tensor=x, shape=ints(draw, sizes))


@generates("ExpandDims")
def expand_dims(draw, op):
    x = anything(draw)
    return Case(op, input=x, axis=np.int32(draw.axis(x.ndim + 1)))


@generates("BroadcastArgs", "BroadcastGradientArgs")
def broadcast_args(draw, op):
    shape = draw.shape()
    return Case(op, s0=np.int32(draw.broadcastable(shape)), s1=np.int32(draw.broadcastable(shape)))


@generates("BroadcastTo")
def broadcast_to(draw, op):
    shape = draw.shape(1)
    return Case(op, input=draw.values(draw.broadcastable(shape), draw.choice(ALL)), shape=ints(draw, shape))


@generates("Fill")
def fill(draw, op):
    return Case(op, dims=ints(draw, draw.shape()), value=anything(draw, max_rank=0))


@generates("InvertPermutation")
def invert_permutation(draw, op):
    return Case(op, x=ints(draw, draw.rng.permutation(draw.size())))


@generates("Bitcast")
def bitcast(draw, op):
    return Case(op, input=anything(draw, dtypes=NUMERIC), type=draw.choice(SIGNED))


@generates("AsString")
def as_string(draw, op):
    x = anything(draw, max_rank=2)
    options = {"precision": draw.integer(0, 9), "scientific": True, "shortest": True, "width": draw.integer(0, 12)}
    options["fill"] = draw.choice(" +-0#x")
    if x.dtype == STRING:  # TensorFlow ignores the other options here, and we refuse them.
        options = {"width": options["width"]}
    return Case(op, input=x, **{name: value for name, value in options.items() if draw.chance(0.25)})


@generates("DataFormatVecPermute", "DataFormatDimMap")
def data_format(draw, op):
    axes = list(draw.choice(["NHWC", "NDHWC"]))
    source, target = ("".join(draw.rng.permutation(axes)) for _ in range(2))
    shape = [len(axes) - draw.choice([0, 0, 2, 2, 1]), *draw.choice([[], [2]])]
    x = draw.rng.integers(-len(axes), len(axes), shape).astype(draw.choice(INDEX))
    return Case(op, x=x, src_format=source, dst_format=target)


@generates("Pack", "ConcatV2", "ConcatOffset")
def join(draw, op):
    shape, dtype = draw.shape(1), draw.choice(ALL)
    axis = draw.integer(-len(shape), len(shape) - 1)
    shapes = [list(shape) for _ in range(draw.integer(2, 4))]
    if op == "Pack":
        return Case(op, values=[draw.values(shape, dtype) for _ in shapes], axis=draw.axis(len(shape) + 1))
    for each in shapes:
        each[axis] = draw.size()
    if op == "ConcatOffset":
        return Case(op, concat_dim=np.int32(axis), shape=[np.int32(each) for each in shapes])
    return Case(op, values=[draw.values(each, dtype) for each in shapes], axis=np.int32(axis))


@generates("Unpack", "Split", "SplitV")
def split(draw, op):
    x = anything(draw, 1)
    axis, count = draw.integer(-x.ndim, x.ndim - 1), draw.integer(1, 3)
    if op == "Unpack":
        return Case(op, value=x, num=max(x.shape[axis], 1), axis=axis)
    if op == "Split":
        return Case(op, axis=np.int32(axis), value=x, num_split=count)
    sizes = draw.rng.multinomial(x.shape[axis], [1 / count] * count)
    sizes[-1] = -1 if count > 1 and draw.chance() else sizes[-1]  # TensorFlow refuses a lone -1.
    return Case(op, value=x, size_splits=ints(draw, sizes), axis=np.int32(axis), num_split=count)


@generates("Slice")
def plain_slice(draw, op):
    x = anything(draw)
    begin = [draw.integer(0, size // 2) for size in x.shape]
    size = ints(draw, [draw.integer(-1, size - first) for size, first in zip(x.shape, begin, strict=True)])
    return Case(op, input=x, begin=np.array(begin, size.dtype), size=size)


@generates("StridedSlice", "StridedSliceGrad", "TensorStridedSliceUpdate")
def strided(draw, op):
    x = anything(draw, 1)
    bounds = strided_slice(draw, x.ndim)
    if op == "TensorStridedSliceUpdate":
        return Case(op, input=x, value=draw.values([], x.dtype), **bounds)
    if op == "StridedSlice":
        return Case(op, input=x, **bounds)

    def slice_and_back(x, **bounds):
        shape = raw_ops.Shape(input=x, out_type=bounds["begin"].dtype)
        return raw_ops.StridedSliceGrad(shape=shape, dy=raw_ops.StridedSlice(input=x, **bounds), **bounds)

    return Case(slice_and_back, x=x, **bounds)


@generates("Transpose", "ConjugateTranspose")
def transpose(draw, op):
    x = anything(draw, max_rank=5)
    while op == "ConjugateTranspose" and x.dtype.kind in "OS":  # TensorFlow aborts on strings.
        x = anything(draw, max_rank=5)
    return Case(op, x=x, perm=np.array(draw.rng.permutation(x.ndim), draw.choice(INDEX)))


@generates("Tile")
def tile(draw, op):
    x = anything(draw, max_rank=3)
    return Case(op, input=x, multiples=ints(draw, [draw.size(3) for _ in x.shape]))


@generates("Pad", "PadV2", "MirrorPad", "MirrorPadGrad")
def pad(draw, op):
    x = anything(draw, 1)
    paddings = np.array([draw.indices([2], size) for size in x.shape])
    if op == "MirrorPadGrad":
        x = draw.ordinary(np.maximum(x.shape, 1) + paddings.sum(1), x.dtype)  # TensorFlow refuses an empty result.
    extra = {"Pad": {}, "PadV2": {"constant_values": draw.values([], x.dtype)}}
    arguments = extra.get(op, {"mode": draw.choice(["REFLECT", "SYMMETRIC"])})
    return Case(op, input=x, paddings=ints(draw, paddings), **arguments).loosened(4)


@generates("ReverseV2", "Roll")
def along_axes(draw, op):
    x = anything(draw, 1)
    axes = np.int32([draw.axis(x.ndim) for _ in range(draw.integer(1, 2))])
    if op == "ReverseV2":
        return Case(op, tensor=x, axis=axes)
    return Case(op, input=x, shift=draw.ordinary(axes.shape, draw.choice(INDEX)), axis=axes)


@generates("ReverseSequence")
def reverse_sequence(draw, op):
    x = anything(draw, 2)
    batch, axis = draw.rng.permutation(x.ndim)[:2].tolist()
    lengths = ints(draw, draw.indices([x.shape[batch]], x.shape[axis] + 1))
    return Case(op, input=x, seq_lengths=lengths, seq_dim=axis, batch_dim=batch)


@generates("MatrixBandPart")
def band_part(draw, op):
    lower, upper = draw.rng.integers(-1, 3, 2).astype(draw.choice(INDEX))
    return Case(op, input=anything(draw, 2), num_lower=lower, num_upper=upper)


@generates("DiagPart")
def diag_part(draw, op):
    shape = [draw.size() for _ in range(draw.integer(1, 2))]
    return Case(op, input=draw.values(shape + (shape if draw.chance(0.9) else [2]), draw.choice(NUMERIC)))


@generates("Gather", "GatherV2")
def gather(draw, op):
    x = anything(draw, 1)
    axis = draw.integer(0, x.ndim - 1) if op == "GatherV2" else 0
    batch_dims = draw.integer(0, axis)
    indices = ints(draw, draw.indices([*x.shape[:batch_dims], *draw.shape(0, 2)], x.shape[axis]))
    along = {"axis": np.int32(axis), "batch_dims": batch_dims} if op == "GatherV2" else {}
    return Case(op, params=x, indices=indices, **along)


@generates("GatherNd")
def gather_nd(draw, op):
    x = anything(draw, 1)
    return Case(op, params=x, indices=positions(draw, x.shape)[0], bad_indices_policy=draw.choice(["", "IGNORE"]))


@generates("OneHot")
def one_hot(draw, op):
    indices = anything(draw, max_rank=3, dtypes=[np.uint8, np.int8, *INDEX])
    values = draw.values([2], draw.choice(ALL))
    axis = draw.integer(-1, indices.ndim)
    depth = ints(draw, draw.size(), [np.int32])
    return Case(op, indices=indices, depth=depth, on_value=values[0, ...], off_value=values[1, ...], axis=axis)


@generates("Unique", "UniqueWithCounts", "ListDiff")
def distinct(draw, op):
    x = anything(draw, 1, 1, [*REAL, STRING])
    if x.dtype in FLOATING:
        x[x == 0] = 0  # Whether TensorFlow tells the two zeros apart depends on the dtype.
    other = {"y": np.concatenate([x[::3], draw.ordinary([2], x.dtype)])} if op == "ListDiff" else {}
    return Case(op, x=x, out_idx=draw.choice(INDEX), **other)


@generates("DynamicPartition")
def partition(draw, op):
    x, count = anything(draw), draw.integer(1, 4)
    parts = ints(draw, draw.indices(x.shape[: draw.integer(0, x.ndim)], count), [np.int32])
    return Case(op, data=x, partitions=parts, num_partitions=count)


@generates("DynamicStitch", "ParallelDynamicStitch")
def stitch(draw, op):
    # TensorFlow leaves a row that nobody claims uninitialised.
    parts = np.array_split(np.int32(draw.rng.permutation(draw.size(12))), draw.integer(1, 3))
    row, dtype = draw.shape(0, 2), draw.choice(ALL)
    return Case(op, indices=parts, data=[draw.values([len(part), *row], dtype) for part in parts])


@generates("TopKV2")
def top_k(draw, op):
    # TensorFlow gives NaN no place in the order.
    x = draw.ordinary(draw.shape(1, 3), draw.choice(REAL))
    return Case(op, input=x, k=ints(draw, draw.integer(0, x.shape[-1])), index_type=draw.choice(INDEX))


@generates("InTopKV2")
def in_top_k(draw, op):
    scores = draw.values(draw.shape(2, 2), np.float32).round()
    targets = ints(draw, draw.indices(scores.shape[:1], scores.shape[1]))
    return Case(op, predictions=scores, targets=targets, k=targets.dtype.type(draw.integer(0, 4)))


@generates("LowerBound", "UpperBound")
def bound(draw, op):
    rows = np.sort(draw.ordinary(draw.shape(2, 2), draw.choice(REAL)))
    values = np.concatenate([rows[:, ::2], draw.values([len(rows), draw.size()], rows.dtype)], 1)
    return Case(op, sorted_inputs=rows, values=values, out_type=draw.choice(INDEX))


@generates("Bucketize")
def bucketize(draw, op):
    boundaries = sorted(draw.integer(-6, 6) / 2 for _ in range(draw.size()))
    return Case(op, input=anything(draw, dtypes=FLOATING[2:] + INDEX), boundaries=boundaries)


@generates("SparseReshape", "SparseFillEmptyRows")
def sparse(draw, op):
    shape = draw.shape(1, 3)
    indices = draw.rng.permutation(np.argwhere(draw.rng.random(shape) < 0.2))
    if op == "SparseReshape":
        sizes = ints(draw, draw.rng.permutation([-1, *shape[1:], 1]), [np.int64])
        return Case(op, input_indices=indices, input_shape=np.int64(shape), new_shape=sizes)
    values = draw.values([len(indices) + 1], draw.choice(ALL))
    return Case(op, indices=indices, values=values[1:], dense_shape=np.int64(shape), default_value=values[0, ...])


@generates("DenseToDenseSetOperation")
def set_operation(draw, op):
    groups, dtype = draw.shape(1, 2), draw.choice([*SIGNED, np.uint8, np.uint16, STRING])
    a, b = (draw.values([*groups, draw.size()], dtype) for _ in range(2))
    return Case(op, set1=a, set2=b, set_operation=draw.choice(["a-b", "b-a", "intersection", "union"]))
