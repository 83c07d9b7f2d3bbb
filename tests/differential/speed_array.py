"""Benchmarks of the ops that rearrange tensors, go by indices, scatter or train."""

import numpy as np
import tensorflow as tf
from cases import Case, benchmarks
from cases_state import OPTIMIZERS, optimizer_inputs

MATRICES = {"small": [8, 16], "large": [1024, 1024], "narrow": [100_001, 3]}
i32 = np.int32


def unpack(**arguments):
    """TensorFlow skips the parts that nothing reads."""
    return tf.identity_n(tf.raw_ops.Unpack(**arguments))


@benchmarks
def layout(draw):
    for label, shape in MATRICES.items():
        x = draw.ordinary(shape, np.float32)
        margins = i32([[1, 2], [2, 1]])
        yield label, Case("Fill", dims=i32(shape), value=np.float32(1), name="ones")
        yield label, Case("Bitcast", input=x, type=tf.int32)
        yield label, Case("Transpose", x=x, perm=i32([1, 0]))
        yield label, Case("ConcatV2", values=[x, x], axis=i32(1))
        yield label, Case(unpack, value=x[:, :3].copy(), num=3, axis=1)
        yield label, Case("StridedSlice", input=x, begin=i32([0, 0]), end=i32(shape), strides=i32([1, 2]))
        yield label, Case("Tile", input=x, multiples=i32([1, 2]))
        yield label, Case("Pad", input=x, paddings=margins)
        yield label, Case("MirrorPad", input=x, paddings=margins, mode="REFLECT")
        yield label, Case("MirrorPadGrad", input=np.pad(x, margins), paddings=margins, mode="REFLECT")
        yield label, Case("ReverseV2", tensor=x, axis=i32([1]))
        yield label, Case("Roll", input=x, shift=i32([3, 1]), axis=i32([0, 1]))
        yield label, Case("ReverseSequence", input=x, seq_lengths=draw.indices(shape[:1], shape[1]), seq_dim=1)
        yield label, Case("MatrixBandPart", input=x, num_lower=i32(-1), num_upper=i32(0))


@benchmarks
def index(draw):
    for label, (rows, columns) in MATRICES.items():
        x = draw.ordinary([rows, columns], np.float32)
        some_rows, some_columns = draw.indices([rows], rows), draw.indices([rows], columns)
        yield label, Case("GatherV2", params=x, indices=some_rows, axis=i32(0))
        yield label, Case("GatherNd", params=x, indices=np.stack([some_rows, some_columns], 1))
        yield label, Case("OneHot", indices=some_columns, depth=i32(columns), on_value=x[0, 0], off_value=x[0, 1])
        yield label, Case("Where", condition=x > 0)
        yield label, Case("Unique", x=some_rows)
        yield label, Case("DynamicPartition", data=x, partitions=some_rows % 3, num_partitions=3)
        yield label, Case("DynamicStitch", indices=[some_rows], data=[x])
        for k in sorted({1, min(5, columns), columns}):
            yield f"{label}, k={k}", Case("TopKV2", input=x, k=i32(k))
        yield label, Case("InTopKV2", predictions=x, targets=some_columns, k=i32(2))
        yield label, Case("LowerBound", sorted_inputs=np.sort(x), values=x)
        yield label, Case("Bucketize", input=x, boundaries=np.linspace(-2, 2, 9).tolist())
        yield label, Case("ScatterNd", indices=some_rows[:, None], updates=x, shape=i32(x.shape))
        yield label, Case("TensorScatterUpdate", tensor=x, indices=some_rows[:, None], updates=x)


def in_place(op, names):
    """A function that runs `op` on the very variables in which speed.py keeps the inputs `names`."""

    def run(**arguments):
        return getattr(tf.raw_ops, op)(**arguments | {name: arguments[name].op.inputs[0] for name in names})

    run.__name__ = op
    return run


@benchmarks
def updates(draw):
    sparse = [f"ResourceSparseApply{name}" for name in ("Momentum", "Adagrad", "Ftrl")]
    for label, shape in MATRICES.items():
        for op in [*(f"ResourceApply{name}" for name in OPTIMIZERS), *sparse]:
            variables, others = optimizer_inputs(draw, op, shape, np.float32, shape[0] // 2)
            yield label, Case(in_place(op, list(variables)), **variables, **others)
        x, rows = draw.ordinary(shape, np.float32), draw.indices(shape[:1], shape[0])
        for op in ("ResourceScatterUpdate", "ResourceScatterAdd"):
            yield label, Case(in_place(op, ["resource"]), resource=x, indices=rows, updates=x)
