"""Benchmarks of strings, Examples, tables, sparse tensors, summaries, queues and accumulators."""

import numpy as np
import tensorflow as tf
from cases import STRING, Case, benchmarks
from cases_features import example, feature, i64, in_turn, ops, parse, strings

COUNTS = {"small": 32, "large": 50_000}


def words(draw, count, limit=100_000):
    return strings([b"word%d" % i for i in draw.indices([count], limit)])


def sparse_rows(draw, rows, columns, each):
    chosen = np.arange(each) * (columns // each) + draw.indices([rows, each], columns // each)
    return np.stack([np.repeat(np.arange(rows), each), chosen.ravel()], 1), i64([rows, columns])


@benchmarks
def text(draw):
    for label, count in COUNTS.items():
        x = words(draw, count)
        numbers = np.asarray(draw.ordinary([count], np.float32).astype(bytes), STRING)
        lines = strings([b" ".join(group) for group in x.reshape(-1, 8)])
        yield label, Case("StringJoin", inputs=[x, x], separator="/")
        yield label, Case("StaticRegexFullMatch", input=x, pattern="w.*7")
        yield label, Case("StaticRegexReplace", input=x, pattern="[0-4]+", rewrite="#")
        yield label, Case("StringToHashBucketFast", input=x, num_buckets=1000)
        yield label, Case("StringToNumber", string_tensor=numbers)
        yield label, Case("StringSplit", input=lines, delimiter=strings(b" "))
        yield label, Case("StringSplitV2", input=lines, sep=strings(b""))
        yield (
            label,
            Case("DecodeCSV", records=x + b"," + numbers + b",", record_defaults=[x[:1], np.float32([]), i64([0])]),
        )
        yield label, Case("DecodeRaw", bytes=strings([bytes(784)] * (count // 32)), out_type=tf.uint8)
        yield label, Case("SerializeTensor", tensor=draw.ordinary([count], np.float32))


@benchmarks
def examples(draw):
    def clicks():
        entries = [(b"number%d" % i, feature(draw.ordinary([1], np.float32))) for i in range(13)]
        return example(entries + [(b"word%d" % i, feature(words(draw, draw.integer(1, 3)))) for i in range(26)])

    def tokens():
        return example([(b"ids", feature(draw.indices([draw.integer(100, 128)], 30_000, i64)))])

    def image():
        return example([(b"pixels", feature(draw.ordinary([784], np.float32))), (b"label", feature(i64([7])))])

    click_features = {
        "dense": [(b"number%d" % i, [], np.float32(0)) for i in range(13)],
        "sparse": [(b"word%d" % i, STRING) for i in range(26)],
    }
    for record, features in (
        (clicks, click_features),
        (tokens, {"dense": [(b"ids", [None], i64(0))]}),
        (image, {"dense": [(b"pixels", [784], np.float32([])), (b"label", [], i64([]))]}),
    ):
        yield f"{record.__name__} single", parse("ParseExampleV2", strings(record()), **features)
        yield f"{record.__name__} 256", parse("ParseExampleV2", strings([record() for _ in range(256)]), **features)


@benchmarks
def tables(draw):
    def table_of(keys, values):
        """The graph's table, which is filled once in each step."""
        if not tf.compat.v1.get_collection("table"):
            table = ops.HashTableV2(key_dtype=keys.dtype, value_dtype=values.dtype)
            with tf.control_dependencies([ops.LookupTableImportV2(table_handle=table, keys=keys, values=values)]):
                tf.compat.v1.add_to_collection("table", tf.identity(table))
        return tf.compat.v1.get_collection("table")[0]

    def table_find(keys, values, wanted, default):
        return ops.LookupTableFindV2(table_handle=table_of(keys, values), keys=wanted, default_value=default)

    def table_update(keys, values):
        table = ops.MutableHashTableOfTensorsV2(key_dtype=keys.dtype, value_dtype=values.dtype, value_shape=[8])
        return in_turn(
            lambda: ops.LookupTableInsertV2(table_handle=table, keys=keys, values=values),
            lambda: ops.LookupTableExportV2(table_handle=table, Tkeys=keys.dtype, Tvalues=values.dtype),
        )

    for label, count in COUNTS.items():
        ids = np.arange(50_000)
        vocabulary = strings([b"word%d" % i for i in ids])
        wanted = draw.indices([count], 55_000, i64)
        yield f"{label} ints", Case(table_find, keys=ids, values=ids, wanted=wanted, default=i64(-1))
        yield (
            f"{label} words",
            Case(table_find, keys=vocabulary, values=ids, wanted=words(draw, count, 55_000), default=i64(-1)),
        )
        yield label, Case(table_update, keys=wanted, values=draw.ordinary([count, 8], np.float32))


@benchmarks
def sparse(draw):
    def sparse_round_trip(indices, values, shape):
        packed = ops.SerializeManySparse(
            sparse_indices=indices, sparse_values=values, sparse_shape=shape, out_type=tf.variant
        )
        return ops.DeserializeSparse(serialized_sparse=packed, dtype=values.dtype)

    for label, count in COUNTS.items():
        indices, shape = sparse_rows(draw, count // 8, 200, each=8)
        values = draw.ordinary([count], np.float32)
        parts = {"indices": indices, "values": values, "shape": shape}
        yield (
            label,
            Case(
                "SparseToDense",
                sparse_indices=indices,
                output_shape=shape,
                sparse_values=values,
                default_value=values[0],
            ),
        )
        for order, rows in {"ordered": indices, "shuffled": draw.rng.permutation(indices)}.items():
            yield f"{label} {order}", Case("SparseReorder", input_indices=rows, input_values=values, input_shape=shape)
        yield label, Case("SparseSlice", **parts, start=i64([0, 50]), size=shape)
        yield label, Case("SparseFillEmptyRowsGrad", reverse_index_map=np.arange(0, count, 2), grad_values=values)
        yield label, Case("SerializeSparse", **{f"sparse_{name}": part for name, part in parts.items()})
        yield label, Case(sparse_round_trip, **parts)
        for columns, adjoint in (1, False), (20, False), (256, False), (256, True):
            b = draw.ordinary([shape[0] if adjoint else 200, columns], np.float32)
            factor = {f"a_{name}": part for name, part in parts.items()}
            yield (
                f"{label} {columns}{' adjoint' * adjoint}",
                Case("SparseTensorDenseMatMul", **factor, b=b, adjoint_a=adjoint),
            )
        crossed = {"indices": [indices], "values": [words(draw, count)], "shapes": [shape]}
        crossed["dense_inputs"] = [words(draw, count // 4).reshape(-1, 2)]
        for dtype in tf.int64, tf.string:
            hashing = {"hashed_output": dtype == tf.int64, "num_buckets": 1000, "hash_key": 1}
            yield (
                f"{label} {dtype.name}",
                Case("SparseCross", **crossed, **hashing, out_type=dtype, internal_type=dtype),
            )


@benchmarks
def ragged(draw):
    for label, count in COUNTS.items():
        ids = np.sort(draw.indices([count], count // 8, i64))
        splits = np.searchsorted(ids, np.arange(count // 8 + 1))
        yield label, Case("DenseBincount", input=ids, size=i64(count // 8), weights=i64([]))
        yield label, Case("RaggedTensorToSparse", rt_nested_splits=[splits], rt_dense_values=ids)
        partition = {"row_partition_tensors": [splits], "row_partition_types": ["ROW_SPLITS"]}
        yield label, Case("RaggedTensorToTensor", shape=i64(-1), values=ids, default_value=i64(0), **partition)


@benchmarks
def summaries(draw):
    yield "one", Case("ScalarSummary", tags=strings(b"loss"), values=np.float32(1))
    parts = [tf.compat.v1.Summary(value=[{"tag": str(i), "simple_value": i}]).SerializeToString() for i in range(20)]
    yield "twenty", Case("MergeSummary", inputs=list(map(strings, parts)))
    for label, count in COUNTS.items():
        yield label, Case("HistogramSummary", tag=strings(b"weights"), values=draw.ordinary([count], np.float32))


@benchmarks
def waiting(draw):
    def queue_batch(rows):
        queue = ops.FIFOQueueV2(component_types=[rows.dtype], shapes=[[16]])
        return in_turn(
            lambda: ops.QueueEnqueueManyV2(handle=queue, components=[rows]),
            lambda: ops.QueueDequeueManyV2(handle=queue, n=tf.shape(rows)[0], component_types=[rows.dtype]),
        )

    def dense_accumulator(rows):
        accumulator = tf.compat.v1.ConditionalAccumulator(rows.dtype)
        return in_turn(*[lambda: accumulator.apply_grad(rows, 2**62)] * 3, lambda: accumulator.take_grad(3))

    def sparse_accumulator(rows, indices):
        accumulator = tf.compat.v1.SparseConditionalAccumulator(rows.dtype)
        applies = [lambda some=some: accumulator.apply_grad(some, rows, local_step=2**62) for some in indices]
        return in_turn(*applies, lambda: accumulator.take_grad(len(applies)))

    for label, count in COUNTS.items():
        rows = draw.ordinary([count, 16], np.float32)
        yield label, Case(queue_batch, rows=rows)
        yield label, Case(dense_accumulator, rows=rows)
        indices = [np.sort(draw.rng.choice(4 * count, count, replace=False)) for _ in range(3)]
        yield label, Case(sparse_accumulator, rows=rows, indices=indices)
