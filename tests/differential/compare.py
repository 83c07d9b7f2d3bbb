"""Runs seeded random cases on graphmill and on TensorFlow, and prints each difference in results or error codes.

A case is named OP/GENERATOR/ROUND, and depends only on that name and the seed. The generators are in cases_*.py.
"""

import os

# TensorFlow's own kernels are the reference: oneDNN's round differently, and vary with the CPU.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import collections
import re
import subprocess
import sys

import cases
import numpy as np
import sessions
import tensorflow as tf

# Both relative and absolute. Other dtypes must be equal.
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-5, "float64": 1e-11}
TOLERANCES |= {"complex64": TOLERANCES["float32"], "complex128": TOLERANCES["float64"]}


def run(target, graph, outputs, feeds):
    """The outputs as a list of arrays, or the error."""
    try:
        with sessions.open_session(target, graph) as session:
            return [np.asarray(x, object if isinstance(x, bytes) else None) for x in session.run(outputs, feeds)]
    except tf.errors.OpError as error:
        return error


def summary(result):
    if not isinstance(result, tf.errors.OpError):
        return ", ".join(f"{array.dtype}{list(array.shape)}" for array in result)
    message = result.message.strip().split("\n\nOriginal stack trace")[0].split("\n\n")[-1]
    return f"{type(result).__name__} ({' '.join(message.split())[:200]})"


def array_difference(ours, theirs, slack):
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"{summary([ours])}, but TensorFlow gives {summary([theirs])}"
    if ours.dtype.name in TOLERANCES:
        tolerance = TOLERANCES[ours.dtype.name] * slack
        wide = np.complex128 if ours.dtype in cases.COMPLEX else np.float64
        same = np.isclose(ours.astype(wide), theirs.astype(wide), tolerance, tolerance, equal_nan=True)
    else:
        same = ours == theirs
    if np.all(same):
        return None
    first = np.unravel_index(np.argmin(same), ours.shape)
    return (
        f"{ours.size - np.sum(same)} of {ours.size} differ; "
        f"at {list(map(int, first))} {ours[first]!s}, but TensorFlow gives {theirs[first]!s}"
    )


def difference(ours, theirs, slack):
    """None if they agree."""
    if not (isinstance(ours, list) and isinstance(theirs, list)):
        return None if type(ours) is type(theirs) else f"{summary(ours)}, but TensorFlow gives {summary(theirs)}"
    for index, pair in enumerate(zip(ours, theirs, strict=True)):
        if found := array_difference(*pair, slack):
            return f"output {index}: {found}"
    return None


def compare(case, target, device):
    """What became of the case, and the difference if there is one."""
    feeds = {}

    def feed(array):
        # Without a shape, bad inputs get past the client's checks to the kernels.
        placeholder = tf.compat.v1.placeholder(tf.as_dtype(array.dtype))
        feeds[placeholder] = array
        return placeholder

    with tf.Graph().as_default() as graph, tf.device(device):
        try:
            outputs = tf.nest.flatten(case.bind(feed)())
        except (TypeError, ValueError) as error:
            return "refused by the client", str(error)
    theirs = run(sessions.TENSORFLOW, graph, outputs, feeds)
    if isinstance(theirs, tf.errors.OpError) and re.search(
        "No OpKernel was|No registered '|TileOp : The input data type", theirs.message
    ):
        return "without a TensorFlow kernel", None
    ours = run(target, graph, outputs, feeds)
    if isinstance(ours, tf.errors.UnavailableError):
        sys.exit(f"The task died in {case}")
    if found := difference(ours, theirs, case.slack):
        return "different", found
    return ("same", None) if isinstance(ours, list) else ("same error", summary(ours))


def ops_without_generators(program):
    listing = subprocess.run([program, "ops"], capture_output=True, text=True, check=False).stdout
    served = {op for op in re.findall(r"^\W*(\w+)", listing, re.MULTILINE) if hasattr(tf.raw_ops, op)}
    return sorted(served - {op for op, _ in cases.GENERATORS})


def main():
    parser = sessions.argument_parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=20, help="cases from each generator for each op")
    parser.add_argument("--device", default="", help="for the ops to ask for, softly, such as /GPU:0")
    parser.add_argument("--verbose", action="store_true", help="print each case before it runs, and its outcome")
    flags = parser.parse_args()
    cases.import_files("cases_*.py")

    outcomes = collections.defaultdict(collections.Counter)
    with sessions.graphmill_task(flags) as (target, _), np.errstate(all="ignore"):
        for op, generator in cases.GENERATORS:
            for turn in range(flags.rounds):
                name = f"{op}/{generator.__name__}/{turn}"
                if not re.search(flags.regex, name):
                    continue
                case = generator(cases.Draw(f"{flags.seed}/{name}"), op)
                if flags.verbose:
                    print(name, case, flush=True)
                outcome, detail = compare(case, target, flags.device)
                outcomes[op][outcome] += 1
                if outcome == "different":
                    print(f"--seed {flags.seed} --rounds {turn + 1} '^{name}$'\n  {case}\n  {detail}", flush=True)
                elif flags.verbose:
                    print(f"  {outcome}", detail or "")

    if never_ran := [op for op, counts in outcomes.items() if not counts["same"] + counts["different"]]:
        print("No case gave values for:", *never_ran)
    if not flags.regex and (uncovered := ops_without_generators(flags.program)):
        print("No generator for:", *uncovered)
    total = sum(outcomes.values(), collections.Counter())
    print(f"{total.total()} cases of {len(outcomes)} ops:", ", ".join(f"{n} {what}" for what, n in total.items()))
    return 1 if total["different"] or not total else 0


if __name__ == "__main__":
    sys.exit(main())
