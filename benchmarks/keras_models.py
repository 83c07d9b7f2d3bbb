"""Compares `graphmill run` with TensorFlow on Keras models exported as SavedModels: outputs, and time.

Models that FOLDER lacks are made first, with random weights.
"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import servers
import tensorflow as tf

MODELS = ["MobileNetV2", "ResNet50", "EfficientNetB0"]
TOLERANCE = 1e-4  # Relative to the largest output.

# What a user of TensorFlow would run instead. Arguments: model, input, output, repeats.
TENSORFLOW_RUN = """
import statistics, sys, timeit
import numpy as np, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
images = tf.constant(np.load(sys.argv[2]))
step = lambda: model.signatures["serving_default"](images=images)["output_0"].numpy()
np.save(sys.argv[3], step())
if repeats := int(sys.argv[4]):
    print(f"median {statistics.median(timeit.repeat(step, number=1, repeat=repeats)) * 1000} ms")
"""


def random_images(count: int, seed: int) -> np.typing.NDArray[np.float32]:
    """Blocks of colour, since noise looks all alike after a few layers."""
    blocks = np.random.default_rng(seed).uniform(0, 255, (count, 14, 14, 3)).astype(np.float32)
    return np.asarray(blocks.repeat(16, axis=1).repeat(16, axis=2))


def export(name: str, folder: Path) -> None:
    tf.keras.utils.set_random_seed(0)
    model = getattr(tf.keras.applications, name)(weights=None)
    # With their initial statistics the activations vanish or explode, and every image gets the same answer.
    random = np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, tf.keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(random.uniform(0.5, 1.5, layer.gamma.shape))
            layer.beta.assign(random.normal(0, 0.3, layer.beta.shape))
    model(random_images(8, seed=0), training=True)
    images = tf.TensorSpec([None, 224, 224, 3], tf.float32, name="images")
    model.export(folder, input_signature=[images], verbose=False)


def timed(command: list[str]) -> tuple[float, str]:
    """The seconds that the command took, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stdout


def step_milliseconds(command: list[str]) -> float:
    return float(re.findall(r"median ([\d.]+) ms", timed(command)[1])[0])


def compare(model: Path, batch: int, program: str, rounds: int, repeats: int) -> bool:
    images, ours, theirs = (model.with_name(f"{stem}-{batch}.npy") for stem in ["images", "graphmill", "tensorflow"])
    np.save(images, random_images(batch, seed=1))
    commands = [  # Each still lacks the number of repeats.
        [program, "run", str(model), f"--feed=images={images}", f"--fetch=output_0={ours}", "--repeat"],
        [sys.executable, "-c", TENSORFLOW_RUN, str(model), str(images), str(theirs)],
    ]
    whole = [[timed([*command, "0"])[0] for command in commands] for _ in range(rounds)]
    steady = [[step_milliseconds([*command, str(repeats)]) for command in commands] for _ in range(rounds)]
    expected = np.load(theirs)
    difference = float(np.abs(np.load(ours) - expected).max() / expected.max())
    seconds = " | ".join(f"{statistics.median(side):.2f} s" for side in zip(*whole, strict=True))
    milliseconds = " | ".join(f"{statistics.median(side):.1f} ms" for side in zip(*steady, strict=True))
    print(f"| {model.name} | {batch} | {difference:.0e} | {seconds} | {milliseconds} |", flush=True)
    return difference < TOLERANCE


def main() -> None:
    parser = servers.argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=MODELS, help="names in keras.applications")
    parser.add_argument("--batches", nargs="*", type=int, default=[1, 8])
    parser.set_defaults(rounds=3)
    parser.add_argument("--repeats", type=int, default=20, help="steps in each timing of the steady state")
    flags = parser.parse_args()
    for name in flags.models:
        if not (flags.folder / name).exists():
            export(name, flags.folder / name)
    print("| Model | Batch | Difference | Command: graphmill | TensorFlow | Step: graphmill | TensorFlow |")
    print("|---|---|---|---|---|---|---|")
    agreed = [
        compare(flags.folder / name, batch, flags.program, flags.rounds, flags.repeats)
        for name in flags.models
        for batch in flags.batches
    ]
    if not all(agreed):
        sys.exit("The outputs differ.")


if __name__ == "__main__":
    main()
