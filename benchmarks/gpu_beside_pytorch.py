"""Times graphmill and eager PyTorch on the same GPU, and says which goals are met. gpu.cc builds the same work."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.benchmark import Timer

Work = Callable[[], object]


def weights(*sizes: int, dtype: Any = torch.float32) -> Any:
    return ((torch.rand(*sizes) - 0.5) * 0.1).to(dtype)


def product(side: int, dtype: Any) -> Work:
    a, b = weights(side, side, dtype=dtype), weights(side, side, dtype=dtype)
    return lambda: a @ b


def convolution(side: int) -> Work:
    images, kernel = weights(side // 128, side // 64, 56, 56), weights(side // 64, side // 64, 3, 3)
    return lambda: torch.nn.functional.conv2d(images, kernel, padding=1)


def copying(floats: int) -> Work:
    """Reads and writes that many in all."""
    source = weights(floats // 2)
    target = torch.empty_like(source)
    return lambda: target.copy_(source)


def training(variables: list[Any], loss: Callable[[], Any]) -> Work:
    optimizer = torch.optim.SGD([variable.requires_grad_() for variable in variables], 0.01)

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def perceptron() -> Work:
    x, w = torch.ones(64, 784), [weights(784, 512), weights(512), weights(512, 256), weights(256), weights(256, 10)]
    return training(w, lambda: (((x @ w[0] + w[1]).relu() @ w[2] + w[3]).relu() @ w[4]).square().mean())


def lstm() -> Work:
    x, w = torch.ones(32, 64), weights(128, 256)

    def loss() -> Any:
        output = cell = torch.zeros(32, 64)
        for _ in range(32):
            gates = (torch.cat([x, output], 1) @ w).chunk(4, 1)
            cell = gates[0].sigmoid() * cell + gates[1].sigmoid() * gates[2].tanh()
            output = gates[3].sigmoid() * cell.tanh()
        return output.square().mean()

    return training([w], loss)


def goals(side: int) -> dict[str, tuple[Callable[[], Work], float]]:
    """What each of graphmill's steps is compared with, and how many times as fast it should be."""
    return {
        "product_float32": (lambda: product(side, torch.float32), 0.95),
        "product_bfloat16": (lambda: product(side, torch.bfloat16), 0.95),
        "convolution": (lambda: convolution(side), 0.95),
        "chain": (lambda: copying(3 * side * side), 0.8),
        **{f"sum_of_{part}": (lambda: copying(2 * side * side), 0.8) for part in ("all", "rows", "columns")},
        "perceptron": (perceptron, 2),
        "lstm": (lstm, 2),
    }


def seconds_each(work: Work, device: str) -> float:
    """As with a step of graphmill's, each run ends when the GPU has finished it."""
    names = {"work": work, "wait": torch.get_device_module(device).synchronize}
    return float(Timer("work(); wait()", globals=names).blocked_autorange(min_run_time=0.5).mean)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of gpu_benchmark")
    parser.add_argument("--side", type=int, default=8192, help="of the largest matrix, a multiple of 128")
    parser.add_argument("--device", default="cuda", help="PyTorch's")
    flags = parser.parse_args()

    report = json.loads(subprocess.check_output([flags.program, "--benchmark_format=json", str(flags.side)]))
    ours = {row["name"].split("/")[0]: row["real_time"] / 1e9 for row in report["benchmarks"]}
    torch.set_default_device(flags.device)
    torch.backends.cudnn.allow_tf32 = False  # Both sides then mean float32 by float32.
    missed = 0
    print(f"{'Step':<20}{'graphmill µs':>14}{'PyTorch µs':>12}{'Ratio':>8}{'Goal':>6}")
    for name, (prepare, goal) in goals(flags.side).items():
        theirs = seconds_each(prepare(), flags.device)
        ratio = theirs / ours[name]
        missed += ratio < goal
        row = f"{name:<20}{ours[name] * 1e6:>14.1f}{theirs * 1e6:>12.1f}{ratio:>8.2f}{goal:>6}"
        print(row + ("  short" if ratio < goal else ""), flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
