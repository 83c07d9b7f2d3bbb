"""Cases for strings, Examples, tables, sparse tensors, summaries, queues and accumulators."""

import atexit
import struct
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from cases import COMPLEX, FLOATING, INDEX, NUMERIC, REAL, SIGNED, STRING, Case, generates

ops = tf.raw_ops
i64 = np.int64
FOLDER = tempfile.TemporaryDirectory()
atexit.register(FOLDER.cleanup)

WORDS = [b"a", b"bc", b" ", b",", b", ", b"\t", b"\xc3\xa9", b"0123456789" * 4]
NUMBERS = b"0|7|-12|+3| 4 |1.5|-2e3|.5|1e40|1e-50|0x1F|inf|-nan|2147483648|-9223372036854775808||x|1 2|--1|-0".split(
    b"|"
)


def strings(values):
    return np.array(values, STRING)


def texts(draw, shape, pieces=WORDS, most=5):
    """Each is up to `most` of the pieces."""
    made = [b"".join(draw.choice(pieces) for _ in range(draw.integer(0, most))) for _ in range(int(np.prod(shape)))]
    return strings(made).reshape(shape)


def in_turn(*steps):
    """Runs each function after the one before, and gives all the tensors that they give."""
    last, results = [], []
    for step in steps:
        with tf.control_dependencies(last):
            last = tf.nest.flatten(step())
        results += [result for result in last if not isinstance(result, tf.Operation)]
    return results


@generates("StringJoin")
def join(draw, op):
    shape = draw.shape(0, 2)
    inputs = [texts(draw, draw.choice([shape, shape, shape, [], [2]])) for _ in range(draw.integer(1, 3))]
    return Case(op, inputs=inputs, separator=draw.choice(["", "--"]))


@generates("StaticRegexFullMatch", "StaticRegexReplace")
def regex(draw, op):
    pattern = draw.choice(["a*", ".*bc.*", r"(\d)+", r"\s|é", "", "(", "^a(.)"])
    replacing = {"rewrite": draw.choice(["", r"<\0>", r"\1"]), "replace_global": draw.chance()}
    return Case(op, input=texts(draw, draw.shape(0, 2)), pattern=pattern, **(replacing if "Replace" in op else {}))


@generates("StringLower", "StringUpper")
def change_case(draw, op):
    return Case(op, input=texts(draw, draw.shape(0, 2), [*WORDS, b"@AZ[", b"`az{", b"\xc3\x89"]))


@generates("StringToHashBucketFast")
def hashes(draw, op):
    return Case(op, input=texts(draw, draw.shape(0, 2), most=12), num_buckets=draw.choice([1, 101, 2**63 - 1]))


@generates("StringToNumber")
def numbers(draw, op):
    dtype = draw.choice([np.float32, np.float64, *INDEX, np.uint32, np.uint64])
    return Case(op, string_tensor=strings([draw.choice(NUMBERS)]), out_type=dtype)


@generates("StringSplit", "StringSplitV2")
def split(draw, op):
    lines, at = texts(draw, draw.shape(1, 1), most=8), strings(draw.choice([b"", b" ", b",", b", "]))
    if op == "StringSplit":
        return Case(op, input=lines, delimiter=at, skip_empty=draw.chance())
    return Case(op, input=lines, sep=at, maxsplit=draw.integer(-2, 3))


@generates("StringFormat")
def formatted(draw, op):
    dtypes = [np.float16, np.float32, np.float64, *SIGNED, np.uint8, np.bool_, STRING]
    # What TensorFlow prints for an empty tensor has unbalanced brackets.
    shapes = [[max(size, 1) for size in draw.shape(0, 3)] for _ in range(draw.integer(1, 2))]
    inputs = [draw.values(shape, draw.choice(dtypes)) for shape in shapes]
    template = "; ".join(["<%s>"] * (len(inputs) + draw.chance(0.05)))
    return Case(op, inputs=inputs, template=template, summarize=draw.choice([-1, 1, 3]))


@generates("DecodeRaw")
def raw(draw, op):
    shape, length = draw.shape(0, 2), draw.choice([0, 3, 16, 48])
    data = strings([draw.rng.bytes(length + draw.chance(0.005)) for _ in range(int(np.prod(shape)))]).reshape(shape)
    dtype = draw.choice([*FLOATING, *COMPLEX, *SIGNED, np.uint8, np.uint16])
    return Case(op, bytes=data, out_type=dtype, little_endian=draw.chance())


@generates("DecodeCSV")
def csv(draw, op):
    dtypes = [draw.choice([STRING, STRING, np.float32, np.float64, *INDEX]) for _ in range(draw.integer(1, 3))]
    odd = [b"", b"NA", b'"1"', b'"a,""b"', b'"', b'a"', b"\n", b"\r\n2", b'""', b'"1"2', b" 3", b","]
    selected = list(range(1, 2 * len(dtypes), 2)) if draw.chance(0.3) else []
    fields = [draw.choice(odd) if draw.chance(0.3) else b"5" for _ in range(len(dtypes) * (2 if selected else 1))]
    return Case(
        op,
        records=strings([b",".join(fields)]),
        record_defaults=[draw.ordinary(draw.choice([[], [1], [1], [0]]), dtype) for dtype in dtypes],
        use_quote_delim=draw.chance(0.8),
        na_value=draw.choice(["", "NA"]),
        select_cols=selected,
    )


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def feature(values, packed=True):
    """A tf.train.Feature on the wire."""
    if values.dtype == STRING:
        return field(1, b"".join(field(1, value) for value in values))
    is_float = values.dtype == np.float32
    encoded = [struct.pack("<f", value) if is_float else varint(int(value)) for value in values]
    tag = b"\x0d" if is_float else b"\x08"
    return field(2 if is_float else 3, field(1, b"".join(encoded)) if packed else b"".join(tag + x for x in encoded))


def example(entries):
    return field(1, b"".join(field(1, field(1, key) + field(2, value)) for key, value in entries))


def parse(op, records, sparse=(), dense=(), ragged=()):
    """The features are (key, dtype), or if dense (key, shape, default)."""
    keys = {"sparse_keys": [key for key, _ in sparse], "dense_keys": [key for key, _, _ in dense]}
    common = {
        "serialized": records,
        "names": strings([]),
        "dense_defaults": [default for _, _, default in dense],
        "sparse_types": [tf.as_dtype(dtype) for _, dtype in sparse],
        "dense_shapes": [shape for _, shape, _ in dense],
    }
    if op == "ParseExample":
        return Case(op, **common, **{name: list(map(strings, value)) for name, value in keys.items()})
    return Case(
        op,
        **common,
        **{name: strings(value) for name, value in keys.items()},
        num_sparse=len(sparse),
        ragged_keys=strings([key for key, _ in ragged]),
        ragged_value_types=[tf.as_dtype(dtype) for _, dtype in ragged],
        ragged_split_types=[[tf.int32, tf.int64][i % 2] for i in range(len(ragged))],
    )


@generates("ParseExample", "ParseExampleV2")
def examples(draw, op):
    kinds = [np.float32, i64, STRING]
    dtypes = {key: draw.choice(kinds) for key in (b"sparse", b"fixed", b"padded", b"ragged", b"unwanted", b"")}

    def entry(key):
        count = 2 * (1 if key == b"fixed" else draw.integer(0, 9)) + draw.chance(0.01)
        values = draw.values([count], draw.choice(kinds) if draw.chance(0.01) else dtypes[key])
        return key, b"" if draw.chance(0.1) else feature(values, packed=draw.chance(0.7))

    def record():
        parts = [example(entry(key) for key in dtypes if draw.chance(0.8)) for _ in range(draw.choice([1, 1, 2]))]
        if draw.chance(0.03):  # In ASCII, since TensorFlow puts them in messages that Python must decode.
            return draw.choice([b"\n", b"\x13", field(1, b"x"), example([(b"fixed", field(3, b"x"))])[:-1]])
        return draw.choice([b"", b"\x10\x05", field(7, b"x")]).join(parts)

    def default(key, shape):
        return draw.ordinary([0] if draw.chance(0.1) else shape, dtypes[key])

    is_single = op == "ParseExampleV2" and draw.chance(0.3)
    return parse(
        op,
        strings(record() if is_single else [record() for _ in range(draw.size())]),
        sparse=[(key, dtypes[key]) for key in (b"sparse", b"")],
        dense=[(b"fixed", [1, 2], default(b"fixed", [1, 2])), (b"padded", [None, 2], default(b"padded", []))],
        ragged=[(b"ragged", dtypes[b"ragged"]), (b"absent", i64)],
    )


def table_keys(draw, shape, dtype):
    keys = draw.indices(shape, 12, i64)
    return np.asarray(keys.astype(bytes), STRING) if dtype == STRING else keys.astype(dtype)


def exported(table, key_dtype, value_dtype):
    """The entries in an order that does not depend on the table."""
    keys, values = ops.LookupTableExportV2(table_handle=table, Tkeys=key_dtype, Tvalues=value_dtype)
    order = tf.argsort(tf.strings.to_number(keys) if key_dtype == tf.string else tf.cast(keys, tf.float32))
    return tf.gather(keys, order), tf.gather(values, order)


@generates(
    *("HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2", "InitializeTableV2"),
    *(f"LookupTable{verb}V2" for verb in ("Find", "Insert", "Remove", "Import", "Export", "Size")),
)
def tables(draw, op):
    kind = op if "Hash" in op else draw.choice(["MutableHashTableV2", "MutableHashTableOfTensorsV2"])
    kind = "HashTableV2" if op == "InitializeTableV2" else kind
    key_dtype, value_dtype = draw.choice([i64, STRING]), draw.choice([np.float32, np.float64, *INDEX])
    row = [draw.integer(1, 3)] if "Tensors" in kind else []
    changes = ["Import"] * 9 + ["Insert"] if kind == "HashTableV2" else ["Import", "Insert", "Insert", "Remove"]
    changes = [draw.choice(changes) for _ in range(draw.size(2 if kind == "HashTableV2" else 5))]

    def table_ops(keys, values, wanted, default):
        dtypes = {"key_dtype": wanted.dtype, "value_dtype": default.dtype}
        table = getattr(ops, kind)(**dtypes, **({"value_shape": row} if row else {}))

        def change(verb, keys, values):
            function = getattr(ops, op if (op, verb) == ("InitializeTableV2", "Import") else f"LookupTable{verb}V2")
            return lambda: function(table_handle=table, keys=keys, **({} if verb == "Remove" else {"values": values}))

        return in_turn(
            *map(change, changes, keys, values),
            lambda: ops.LookupTableSizeV2(table_handle=table),
            lambda: ops.LookupTableFindV2(table_handle=table, keys=wanted, default_value=default),
            lambda: exported(table, **dtypes),
        )

    keys = [table_keys(draw, [draw.size(4)], key_dtype) for _ in changes]
    values = [draw.ordinary([len(some) + draw.chance(0.02), *row], value_dtype) for some in keys]
    wanted = table_keys(draw, draw.shape(0, 2), key_dtype)
    default = draw.ordinary([*wanted.shape, *row] if draw.chance(0.3) else row, value_dtype)
    return Case(table_ops, keys=keys, values=values, wanted=wanted, default=default)


@generates("InitializeTableFromTextFileV2")
def vocabulary(draw, op):
    lines = [b"%d\t %d\t1.5" % (i, i * i) for i in range(draw.size())]
    if draw.chance(0.3):
        lines.insert(draw.integer(0, len(lines)), draw.choice([b"", b"\r", b"0\t7", b"9", b"8\r8\tx"]))
    newline = draw.choice([b"\n", b"\r\n"])
    path = Path(FOLDER.name, "vocabulary.txt")
    path.write_bytes(draw.choice([b"", b"", b"\xef\xbb\xbf"]) + newline.join(lines) + draw.choice([b"", newline]))
    key_index, key_dtype = draw.choice([(-2, STRING), (-1, i64), (0, STRING), (0, i64)])
    value_index, value_dtype = draw.choice([(-1, i64), (-2, STRING), (1, np.int32), (1, i64), (2, np.float32)])
    options = {"vocab_size": draw.choice([-1, -1, draw.size()]), "offset": draw.choice([0, 10])}

    def read_vocabulary(filename, wanted, default):
        table = ops.HashTableV2(key_dtype=wanted.dtype, value_dtype=default.dtype)

        def initialize():
            indices = {"key_index": key_index, "value_index": value_index}
            return getattr(ops, op)(table_handle=table, filename=filename, **indices, **options)

        return in_turn(
            initialize,
            initialize,
            lambda: ops.LookupTableSizeV2(table_handle=table),
            lambda: ops.LookupTableFindV2(table_handle=table, keys=wanted, default_value=default),
        )

    wanted = np.arange(20) if key_dtype == i64 else strings([*lines, b"0", b"1", b"88", b"\xef\xbb\xbf0"])
    filename = strings(bytes(path) + (b".missing" if draw.chance(0.03) else b""))
    return Case(read_vocabulary, filename=filename, wanted=wanted, default=draw.ordinary([], value_dtype))


def sparse_tensor(draw, shape, dtype, flaws=0.0):
    """Indices, values and shape. With probability `flaws` each, they are out of order or out of bounds."""
    indices = np.argwhere(draw.rng.random(shape) < draw.choice([0.1, 0.5]))
    if draw.chance(flaws):
        draw.rng.shuffle(indices)
    if indices.size and draw.chance(flaws / 4):
        indices[-1, -1] = draw.choice([-1, shape[-1]])
    return indices, draw.ordinary([len(indices)], dtype), i64(shape)


SPARSE_DTYPES = [np.float32, np.float64, *INDEX, np.bool_, STRING]


@generates("SparseToDense")
def to_dense(draw, op):
    dtype, index = draw.choice(SPARSE_DTYPES), draw.choice(INDEX)
    indices, values, shape = sparse_tensor(draw, draw.shape(1, 3), dtype, flaws=0.2)
    return Case(
        op,
        sparse_indices=(indices[:, 0] if len(shape) == 1 and draw.chance() else indices).astype(index),
        output_shape=shape.astype(index),
        sparse_values=draw.ordinary([], dtype) if draw.chance(0.3) else values,
        default_value=draw.ordinary([], dtype),
        validate_indices=draw.chance(),
    )


@generates("SparseReorder", "SparseSlice")
def rearrange(draw, op):
    indices, values, shape = sparse_tensor(draw, draw.shape(1, 3), draw.choice(SPARSE_DTYPES), flaws=0.7)
    if op == "SparseReorder":
        return Case(op, input_indices=indices, input_values=values, input_shape=shape)
    start, size = (draw.indices(shape.shape, limit, i64) for limit in (3, 9))
    return Case(op, indices=indices, values=values, shape=shape, start=start, size=size)


@generates("SparseFillEmptyRowsGrad")
def fill_gradient(draw, op):
    count = draw.size(40)
    places = draw.indices([draw.size()], count + draw.chance(0.1), i64)
    return Case(op, reverse_index_map=places, grad_values=draw.ordinary([count], draw.choice(NUMERIC))).loosened(10)


@generates("SparseTensorDenseMatMul")
def sparse_product(draw, op):
    dtype = draw.choice([*FLOATING, *COMPLEX, np.int32])
    rows, depth, columns = draw.shape(3, 3)
    adjoint_a, adjoint_b = draw.chance(), draw.chance()
    indices, values, shape = sparse_tensor(draw, [depth, rows] if adjoint_a else [rows, depth], dtype, flaws=0.3)
    depth += draw.chance(0.03)
    return Case(
        op,
        a_indices=indices.astype(draw.choice(INDEX)),
        a_values=values,
        a_shape=shape,
        b=draw.ordinary([columns, depth] if adjoint_b else [depth, columns], dtype),
        adjoint_a=adjoint_a,
        adjoint_b=adjoint_b,
    ).loosened(8)


@generates("SparseCross", "SparseCrossV2")
def cross(draw, op):
    rows = draw.size()
    sparse = [
        sparse_tensor(draw, [rows + draw.chance(0.02), 5], draw.choice([i64, STRING]), flaws=0.1)
        for _ in range(draw.integer(0, 2))
    ]
    dense = [draw.values([rows, draw.size(3)], draw.choice([i64, STRING])) for _ in range(draw.integer(0, 2))]
    columns = {name: [parts[i] for parts in sparse] for i, name in enumerate(["indices", "values", "shapes"])}
    if op == "SparseCrossV2":
        return Case(op, **columns, dense_inputs=dense, sep=texts(draw, []))
    hashed = draw.chance(0.7)
    dtype, internal = (tf.int64 if hashed else tf.string), draw.choice([tf.int64, tf.int64, tf.string])
    hashing = {
        "hashed_output": hashed,
        "num_buckets": draw.choice([0, 1000]),
        "hash_key": draw.choice([-1, 956888297470]),
    }
    return Case(op, **columns, dense_inputs=dense, **hashing, out_type=dtype, internal_type=internal)


@generates("SerializeSparse", "SerializeManySparse", "DeserializeSparse")
def serialized_sparse(draw, op):
    dtype, form, rank = draw.choice(SPARSE_DTYPES), draw.choice([tf.string, tf.variant]), draw.integer(1, 3)
    batch = draw.choice([[], [1], [3], [2, 2]]) if op == "DeserializeSparse" else []
    pack = ops.SerializeManySparse if "Many" in op else ops.SerializeSparse

    def round_trip(parts):
        packed = [
            pack(sparse_indices=parts[i], sparse_values=parts[i + 1], sparse_shape=parts[i + 2], out_type=form)
            for i in range(0, len(parts), 3)
        ]
        packed = tf.reshape(tf.stack(packed), [*batch, 3]) if batch else packed[0]
        return ops.DeserializeSparse(serialized_sparse=packed, dtype=dtype), [packed] * (form == tf.string)

    shapes = [draw.shape(*[rank + draw.chance(0.02)] * 2) for _ in range(int(np.prod(batch)))]
    flaws = (
        0.1 if len(batch) < 2 else 0
    )  # In a batch of more axes, TensorFlow scrambles an index that is out of bounds.
    return Case(round_trip, parts=[part for shape in shapes for part in sparse_tensor(draw, shape, dtype, flaws)])


@generates("DenseBincount")
def bincount(draw, op):
    numbers, dtype = (
        draw.indices(draw.shape(1, 2), 8, draw.choice(INDEX)),
        draw.choice([*INDEX, np.float32, np.float64]),
    )
    numbers -= draw.chance(0.1)
    weights = draw.ordinary(numbers.shape if draw.chance() else [0], dtype)
    size = numbers.dtype.type(draw.integer(0, 9))
    return Case(op, input=numbers, size=size, weights=weights, binary_output=draw.chance(0.3))


@generates("RaggedTensorToSparse", "RaggedTensorToTensor")
def ragged(draw, op):
    dtype, index, inner = draw.choice(SPARSE_DTYPES), draw.choice(INDEX), draw.shape(0, 1)
    lengths = [draw.indices([draw.size()], 4)]
    if draw.chance():
        lengths.append(draw.indices([lengths[0].sum()], 4))
    splits = [np.cumsum([0, *level]).astype(index) for level in lengths]
    values = draw.ordinary([lengths[-1].sum(), *inner], dtype)
    if op == "RaggedTensorToSparse":
        return Case(op, rt_nested_splits=splits, rt_dense_values=values)
    partitions, forms = splits, ["ROW_SPLITS"] * len(splits)
    if draw.chance():
        partitions = [index(len(lengths[0])), *(np.repeat(np.arange(len(n), dtype=index), n) for n in lengths)]
        forms = ["FIRST_DIM_SIZE", *["VALUE_ROWIDS"] * len(lengths)]
    return Case(
        op,
        shape=i64(-1 if draw.chance(0.3) else [*(draw.choice([-1, 0, 2, 5]) for _ in range(len(lengths) + 1)), *inner]),
        values=values,
        default_value=draw.ordinary(draw.broadcastable(inner), dtype),
        row_partition_tensors=partitions,
        row_partition_types=forms,
    )


@generates("SerializeTensor", "ParseTensor")
def serialized_tensor(draw, _):
    def round_trip(x):
        serialized = ops.SerializeTensor(tensor=x)
        return serialized, ops.ParseTensor(serialized=serialized, out_type=wanted)

    dtype = draw.choice([*NUMERIC, np.bool_, STRING])
    wanted = np.int8 if draw.chance(0.05) else dtype
    return Case(round_trip, x=draw.values(draw.shape(), dtype))


@generates("ScalarSummary", "HistogramSummary", "TensorSummaryV2", "MergeSummary")
def summaries(draw, op):
    values = draw.values(draw.shape(0, 2), draw.choice(REAL))
    if op == "ScalarSummary":
        return Case(op, tags=texts(draw, values.shape), values=values)
    if op == "HistogramSummary":
        return Case(op, tag=strings(b"tag"), values=values)
    metadata = tf.compat.v1.SummaryMetadata(display_name=draw.choice(["", "name"]))
    if op == "TensorSummaryV2":
        tensor = texts(draw, [2]) if draw.chance() else values
        return Case(
            op, tag=strings(b"tag"), tensor=tensor, serialized_summary_metadata=strings(metadata.SerializeToString())
        )
    contents = [{"simple_value": 0}, {"image": {"height": 2}}, {"histo": {"num": 1}, "metadata": metadata}]
    tags = [draw.choice(["", *"abcdefgh"]) for _ in range(draw.integer(1, 4))]
    parts = [tf.compat.v1.Summary(value=[{"tag": tag, **draw.choice(contents)}]).SerializeToString() for tag in tags]
    return Case(op, inputs=[strings(parts[0]), strings([*parts[1:], b"\xff" * draw.chance(0.05)])])


@generates(
    *("FIFOQueueV2", "PaddingFIFOQueueV2", "RandomShuffleQueueV2"),
    *(
        f"Queue{verb}V2"
        for verb in ["Enqueue", "EnqueueMany", "Dequeue", "DequeueMany", "DequeueUpTo", "Size", "Close", "IsClosed"]
    ),
)
def queues(draw, op):
    """The queue is closed before anything is taken, so nothing waits. Empty elements crash TensorFlow."""
    shape, dtype = [max(size, 1) for size in draw.shape(0, 2)], draw.choice(SPARSE_DTYPES)
    shuffling = {"min_after_dequeue": draw.integer(0, 3), "seed": draw.integer(1, 9)}
    counts = [draw.integer(0, 4) for _ in range(2)]

    def queue_ops(one, many):
        types = {"component_types": [dtype]}
        if "Shuffle" in op:
            queue = ops.RandomShuffleQueueV2(**types, shapes=[shape], **shuffling)
        elif "Padding" in op:
            queue = ops.PaddingFIFOQueueV2(**types, shapes=[[None] * len(shape)])
        else:
            queue = ops.FIFOQueueV2(**types, shapes=[shape])
        return in_turn(
            *[lambda: ops.QueueEnqueueV2(handle=queue, components=[one])] * 2,
            lambda: ops.QueueEnqueueManyV2(handle=queue, components=[many]),
            lambda: ops.QueueIsClosedV2(handle=queue),
            lambda: ops.QueueCloseV2(handle=queue),
            lambda: ops.QueueDequeueV2(handle=queue, **types),
            lambda: ops.QueueDequeueManyV2(handle=queue, n=counts[0], **types),
            lambda: ops.QueueDequeueUpToV2(handle=queue, n=counts[1], **types),
            lambda: (ops.QueueSizeV2(handle=queue), ops.QueueIsClosedV2(handle=queue)),
        )

    other = [draw.integer(1, 4) for _ in shape] if "Padding" in op else shape
    one = draw.ordinary([*shape, 1] if draw.chance(0.05) else other, dtype)
    return Case(queue_ops, one=one, many=draw.ordinary([draw.size(12), *shape], dtype))


ACCUMULATOR_VERBS = ["ApplyGradient", "TakeGradient", "SetGlobalStep", "NumAccumulated"]


@generates(
    *(f"{form}ConditionalAccumulator" for form in ("", "Resource", "Sparse")),
    *(f"{form}Accumulator{verb}" for form in ("", "Resource") for verb in ACCUMULATOR_VERBS),
    *(f"SparseAccumulator{verb}" for verb in ACCUMULATOR_VERBS[:2]),
)
def accumulators(draw, op):
    form = next(form for form in ("Resource", "Sparse", "") if op.startswith(form))
    dtype, shape = draw.choice([np.float16, np.float32, np.float64]), draw.shape(form == "Sparse", 3)
    declared = draw.choice([shape, None, [None] * len(shape), [] if form == "Sparse" else shape, shape[1:]])
    reduction, has_known_shape = draw.choice(["MEAN", "SUM"]), draw.chance()
    steps = [1, *(draw.integer(0, 2) for _ in range(draw.integer(0, 3)))]

    def accumulate(values, indices):
        def call(verb, **arguments):
            prefix = "" if form == "Sparse" and "Gradient" not in verb else form
            return lambda: getattr(ops, f"{prefix}Accumulator{verb}")(handle=handle, **arguments)

        def apply(step, values, indices):
            if form != "Sparse":
                return call("ApplyGradient", local_step=step, gradient=values)
            slices = {"gradient_indices": indices, "gradient_values": values, "gradient_shape": shape}
            return call("ApplyGradient", local_step=step, **slices, has_known_shape=has_known_shape)

        handle = getattr(ops, f"{form}ConditionalAccumulator")(dtype=dtype, shape=declared, reduction_type=reduction)
        return in_turn(
            call("SetGlobalStep", new_global_step=1),
            *map(apply, steps, values, indices),
            call("NumAccumulated"),
            call("TakeGradient", num_required=1, dtype=dtype),
            apply(1, values[0], indices[0]),
            call("NumAccumulated"),
        )

    indices = [draw.indices([draw.size()], shape[0] if shape else 1, i64) for _ in steps]
    indices = list(map(np.unique, indices)) if draw.chance() else indices
    values = [draw.ordinary([len(rows), *shape[1:]] if form == "Sparse" else shape, dtype) for rows in indices]
    return Case(accumulate, values=values, indices=indices)
