"""Runs small tf.data pipelines on a graphmill task and on TensorFlow, and prints those whose answers differ.

An answer is the sequence of elements and error codes that an iterator gives, over two initialisations.
"""

import gzip
import re
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from sessions import TENSORFLOW, argument_parser, graphmill_task, open_session
from tensorflow import data as v2

D = v2.Dataset
R = D.range
AUTO = v2.AUTOTUNE
X = v2.experimental
MOST_READS = 45


def failing(*bad):
    """A function that gives its argument, and fails for those in `bad`."""

    def check(x):
        with tf.control_dependencies([tf.Assert(tf.reduce_all(tf.not_equal(x, bad)), [x])]):
            return tf.identity(x)

    return check


def holed(count, *bad):
    """A range with errors in it, which the next transformation cannot fuse with."""
    return R(count).map(failing(*bad)).skip(0).take(count + 1)


def ragged(x):
    return R(10 * x, 10 * x + x % 4)


def counted():
    counter = tf.Variable(0, use_resource=True)
    return R(4).map(lambda x: (x, counter.assign_add(2)))


def looked_up():
    rows = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([1, 2], tf.int64))
    table = tf.lookup.StaticHashTable(rows, -1)
    return D.from_tensor_slices(["b", "c", "a"]).map(table.lookup, 2)


def from_closed_queue(dataset):
    queue = tf.FIFOQueue(5, tf.int32, [[]])
    with tf.control_dependencies([queue.enqueue_many([[7, 8]])]):
        tf.add_to_collection(tf.GraphKeys.TABLE_INITIALIZERS, queue.close())
    return dataset.map(lambda _: queue.dequeue())


def from_other_iterator():
    other = tf.data.make_one_shot_iterator(R(100, 105))
    return R(3).map(lambda x: x + other.get_next())


def collatz(x):
    def step(n, count):
        return tf.cond(tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), count + 1

    return tf.while_loop(lambda n, _: n > 1, step, [x, 0])[1]


def with_options(dataset):
    options = v2.Options()
    options.threading.private_threadpool_size = 2
    options.autotune.enabled = False
    return dataset.with_options(options)


def twice(dataset):
    return D.zip((dataset, dataset))


def plain_cases():
    for arguments in [(0,), (5,), (2, 9, 3), (9, 2, -3), (3, 1), (1, 5, 0)]:
        yield f"range{arguments}", lambda a=arguments: R(*a)
    yield "range float", lambda: R(4, output_type=tf.float32)
    yield "tensors", lambda: D.from_tensors(([1, 2], "a")).repeat(2)
    yield "slices", lambda: D.from_tensor_slices({"a": [[1, 2], [3, 4]], "b": ["x", "y"], "c": np.zeros([2, 0])})
    yield "slices empty", lambda: D.from_tensor_slices(np.zeros([0, 3]))
    yield "list", lambda: X.from_list([(1, "a"), (2, "b")])
    for name, source in [("", lambda: R(7)), (" holed", lambda: holed(9, 1, 4, 5)), (" empty", lambda: R(0))]:
        for n in [-1, 0, 1, 3, 20]:
            for method in ["take", "skip", "repeat", "batch", "prefetch", "padded_batch"]:
                yield f"{method} {n}{name}", lambda s=source, m=method, n=n: getattr(s(), m)(n)
            yield f"shuffle {n}{name}", lambda s=source, n=n: s().shuffle(n, seed=3).take(20).repeat(3)
            yield f"shard {n}{name}", lambda s=source, n=n: s().shard(3, n)
        for method in ["cache", "enumerate", "ignore_errors"]:
            yield f"{method}{name}", lambda s=source, m=method: getattr(s(), m)().repeat(2)
        yield f"drop remainder{name}", lambda s=source: s().batch(3, True)
        yield f"parallel batch{name}", lambda s=source: s().batch(2, num_parallel_calls=2)
        yield f"unbatch{name}", lambda s=source: s().batch(3).unbatch()
        yield f"zip{name}", lambda s=source: D.zip((R(8), s(), R(20)))
        yield f"concatenate{name}", lambda s=source: s().concatenate(s())
        yield f"filter{name}", lambda s=source: s().filter(lambda x: x % 2 < 1)
        yield f"take_while{name}", lambda s=source: s().take_while(lambda x: x < 6)
        yield f"scan{name}", lambda s=source: s().scan(np.int64(0), lambda t, x: (t + x, (t, x)))
        yield f"flat_map{name}", lambda s=source: s().flat_map(ragged)
        yield f"group{name}", lambda s=source: s().group_by_window(lambda x: x % 3, lambda _, w: w.batch(9), 2)
        yield f"reduce{name}", lambda s=source: D.from_tensors(s().reduce(np.int64(0), tf.add))
        yield f"single{name}", lambda s=source: D.from_tensors(s().skip(6).get_single_element())
        yield f"cardinality{name}", lambda s=source: s().apply(X.assert_cardinality(7))
        for how in [(3, 3, 1, False), (3, 1, 2, True), (2, 4, 1, False), (3, 2, 2, False)]:
            yield f"window{how}{name}", lambda s=source, h=how: s().window(*h).flat_map(lambda w: w.batch(9))
        for how in [(1, 1), (2, 1), (3, 2), (20, 3), (0, 1), (2, 0), (None, None)]:
            for calls in [None, 1, AUTO]:
                yield f"interleave{how} {calls}{name}", lambda s=source, h=how, c=calls: s().interleave(ragged, *h, c)
        yield f"legacy interleave{name}", lambda s=source: s().apply(X.parallel_interleave(ragged, 3, 2))
    for calls in [None, 2]:
        yield f"inner errors {calls}", lambda c=calls: R(3).interleave(lambda x: holed(4, 1), 2, 2, c)
        yield f"function errors {calls}", lambda c=calls: R(6).interleave(lambda x: R(failing(1)(x)), 2, 1, c)
    yield "uneven batch", lambda: R(5).map(lambda x: tf.range(x // 3)).batch(2)
    yield "uneven unbatch", lambda: R(3).map(lambda x: (tf.range(x), tf.range(x * x))).unbatch()
    for shape in [None, [3, None], [2, 2]]:
        yield (
            f"padded {shape}",
            lambda s=shape: R(5).map(lambda x: tf.fill([x % 4, 2], x)).padded_batch(2, s, np.int64(-1)),
        )
    yield "padded strings", lambda: R(4).map(lambda x: tf.fill([x], "a")).padded_batch(3, drop_remainder=True)
    yield "buckets", lambda: R(9).map(tf.range).bucket_by_sequence_length(tf.size, [3, 6], [2, 2, 3])
    yield "sparse", lambda: R(5).map(lambda x: tf.SparseTensor([[x]], [x], [9])).batch(2).map(tf.sparse.to_dense)
    yield "options", lambda: with_options(R(3))


def shuffle_cases():
    for again in [True, False]:
        for seed in [0, 1, -5, 2**40]:

            def shuffled(again=again, seed=seed):
                return R(6).shuffle(4, seed, again)

            name = f"shuffle {seed} {again}"
            yield name, shuffled
            yield f"{name} repeat", lambda s=shuffled: s().repeat()
            yield f"{name} batch repeat", lambda s=shuffled: s().batch(4).repeat(3)
            yield f"{name} zip", lambda s=shuffled: twice(s()).repeat(2)
            yield f"{name} concatenate", lambda s=shuffled: (lambda d: d.concatenate(d))(s()).repeat(2)
            yield f"{name} captured", lambda s=shuffled: (lambda d: d.take(2).flat_map(lambda _: d))(s())
            if tf.control_flow_v2_enabled():  # See docs/datasets.md for the older shuffle.
                yield f"{name} inner zip", lambda s=shuffled: R(2).flat_map(lambda _: twice(s()))
            yield f"{name} inner", lambda s=shuffled: R(2).flat_map(lambda _: s().repeat(2))
            yield f"{name} cache", lambda s=shuffled: s().cache().repeat(2)
    yield "shuffle all", lambda: R(9).shuffle(-2, 1)
    yield "shuffle and repeat", lambda: R(5).apply(X.shuffle_and_repeat(3, 3, 7))


def function_cases():
    for calls in [None, 1, 3, AUTO, 0]:
        yield f"map {calls}", lambda c=calls: R(9).map(failing(2, 3, 8), c)
        yield f"map batch {calls}", lambda c=calls: R(14).map(failing(1, 7, 12), c).batch(4)
        yield f"map loop {calls}", lambda c=calls: R(1, 9).map(collatz, c)
    yield "map_and_batch", lambda: R(14).apply(X.map_and_batch(failing(1, 7), 3))
    yield "map_fn", lambda: R(4).map(lambda x: tf.map_fn(tf.square, tf.range(x)))
    yield "captured", lambda: (lambda k: R(3).map(lambda x: k * x))(tf.range(3, dtype=tf.int64) + 1)
    yield "captured dataset", lambda: (lambda d: R(2).flat_map(lambda _: d))(R(3))
    yield "random", lambda: R(3).map(lambda _: tf.random.uniform([], seed=4)).repeat(2)
    yield "variable", counted
    yield "table", looked_up
    yield "queue", lambda: from_closed_queue(R(4))
    yield "queue v1", lambda: from_closed_queue(tf.data.Dataset.range(4))
    yield "other iterator", from_other_iterator
    yield "inner reduce", lambda: R(5).map(lambda x: R(x).reduce(np.int64(0), tf.add))
    yield "legacy function", lambda: tf.data.Dataset.range(4).map_with_legacy_function(collatz)
    yield "bad predicate", lambda: R(3).filter(lambda x: tf.placeholder_with_default(tf.fill([x], True), None)[0])


def file_cases(folder):
    def file(name, content):
        (folder / name).write_bytes(content)
        return str(folder / name)

    with tf.io.TFRecordWriter(str(folder / "records")) as writer:
        for record in [b"one", b"", b"x" * 300_000, b"four"]:
            writer.write(record)
    good = (folder / "records").read_bytes()
    records = {"good": good, "empty": b"", "text": b"not a record at all"}
    records |= {f"cut{size}": good[:size] for size in [12, 14, 19, 1000]}
    records |= {f"flip{at}": good[:at] + b"\xff" + good[at + 1 :] for at in [0, 9, 13, 16, 20, 999]}
    lines = [b"", b"\n", b"a\r\nb\r\n", b"a\n\nb", b"a\rb\n\r", b"x" * 200_000 + b"\ny\0z\n"]
    for kind, pack in [("", bytes), ("GZIP", gzip.compress), ("ZLIB", zlib.compress)]:
        last = file(f"last{kind}", pack(good))
        for name, content in records.items():
            names = [file(f"{name}{kind}", pack(content)), last]
            yield f"records {name} {kind}", lambda n=names, k=kind: v2.TFRecordDataset(n, k)
        yield f"records parallel {kind}", lambda n=last, k=kind: v2.TFRecordDataset([n] * 3, k, num_parallel_reads=2)
        for i, content in enumerate(lines):
            names = [file(f"lines{i}{kind}", pack(content))] * 2
            yield f"lines {i} {kind}", lambda n=names, k=kind: v2.TextLineDataset(n, k)
        fixed = file(f"fixed{kind}", pack(b"HHabcdefghiF"))
        yield f"fixed {kind}", lambda n=fixed, k=kind: v2.FixedLengthRecordDataset([n, n], 3, 2, 1, None, k)
    joined = file("joined", gzip.compress(b"a\nb") + gzip.compress(b"c\nd\n"))
    yield "lines joined", lambda: v2.TextLineDataset(joined, "GZIP")
    yield "lines unknown", lambda: v2.TextLineDataset(joined, "BZIP")
    yield "records not gzip", lambda: v2.TFRecordDataset(str(folder / "records"), "GZIP").take(1)
    (folder / "sub").mkdir()
    file("sub/lines", b"")
    for pattern in ["lines[01]*", "*/lin?s", "s*", "sub/lines", "none*", "none/*"]:
        yield f"list_files {pattern}", lambda p=pattern: D.list_files(str(folder / p), seed=1)


def answer(target, make, one_shot):
    with tf.Graph().as_default() as graph, open_session(target, graph) as session:
        try:
            iterator = (tf.data.make_one_shot_iterator if one_shot else tf.data.make_initializable_iterator)(make())
        except (ValueError, TypeError):  # The client refuses it.
            return []
        element = iterator.get_next()
        seen = []
        setup = [tf.global_variables_initializer(), tf.tables_initializer()]
        for start in [setup] if one_shot else [setup, iterator.initializer, iterator.initializer]:
            for fetch in [start] + [element] * (MOST_READS if one_shot or start is not setup else 0):
                try:
                    seen.append([np.asarray(part).tolist() for part in tf.nest.flatten(session.run(fetch))])
                except tf.errors.OpError as error:
                    seen.append(type(error).__name__)
                    if fetch is not element or isinstance(error, tf.errors.OutOfRangeError):
                        break
        return seen


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--one-shot", action="store_true", help="through one-shot iterators")
    parser.add_argument("--v1", action="store_true", help="with TensorFlow 1's control flow and op versions")
    flags = parser.parse_args()
    tf.logging.set_verbosity("ERROR")
    tf.disable_v2_behavior() if flags.v1 else tf.disable_eager_execution()
    count = differences = 0
    with tempfile.TemporaryDirectory() as folder, graphmill_task(flags) as (target, _):
        for name, make in [*plain_cases(), *shuffle_cases(), *function_cases(), *file_cases(Path(folder))]:
            if not re.search(flags.regex, name):
                continue
            theirs, ours = (answer(side, make, flags.one_shot) for side in (TENSORFLOW, target))
            count += 1
            if theirs != ours:
                differences += 1
                print(f"{name}\n  TensorFlow: {str(theirs)[:400]}\n  graphmill:  {str(ours)[:400]}", flush=True)
    print(f"{differences} of {count} pipelines differ")
    sys.exit(differences > 0)


if __name__ == "__main__":
    main()
