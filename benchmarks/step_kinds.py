"""The steps that steps.py times. Each is built from a fed scalar, so that neither server can work it out beforehand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

JOBS = {"worker": 3, "ps": 2}
WORKERS = [f"/job:worker/task:{index}" for index in range(JOBS["worker"])]
SERVERS = [f"/job:ps/task:{index}" for index in range(JOBS["ps"])]


@dataclass
class Step:
    value: Any
    also_run: Any = ()
    feeds: dict[Any, Any] = field(default_factory=dict)
    in_a_new_session: bool = False


# Takes the fed scalar, and a factor by which to multiply the amount of work.
Builder = Callable[[Any, float], Step]
KINDS: dict[str, Builder] = {}


def kind(title: str) -> Callable[[Builder], Builder]:
    return lambda builder: KINDS.setdefault(title, builder)


def normal(*shape: int) -> Any:
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def parameter(*shape: int) -> Any:
    return tf.Variable(normal(*shape) / np.float32(np.prod(shape[:-1])) ** 0.5)


def batch(array: Any, feeds: dict[Any, Any]) -> Any:
    placeholder = tf.placeholder(array.dtype, array.shape)
    feeds[placeholder] = array
    return placeholder


def training(optimizer: Any, outputs: Any, feeds: dict[Any, Any]) -> Step:
    loss = tf.reduce_mean(tf.square(outputs - 1))
    return Step(loss, optimizer.minimize(loss, colocate_gradients_with_ops=True), feeds)


@kind("One op")
def one_op(x: Any, _: float) -> Step:
    return Step(tf.cos(x))


@kind("A value passed round five tasks")
def relay(x: Any, scale: float) -> Step:
    for device in [*SERVERS, *reversed(WORKERS)] * max(1, round(scale)):
        with tf.device(device):
            x = tf.cos(x)
    return Step(x)


@kind("300 small variables from two ps tasks")
def small_variables(x: Any, scale: float) -> Step:
    with tf.device(tf.train.replica_device_setter(ps_tasks=2, worker_device=WORKERS[0])):
        return Step(tf.reduce_sum(tf.concat([parameter(24) for _ in range(int(300 * scale))], 0)) * x)


@kind("40 MB from one task to another")
def transfer(x: Any, scale: float) -> Step:
    with tf.device(SERVERS[1]):
        large = tf.Variable(tf.ones([int(10**7 * scale)])) + x
    with tf.device(WORKERS[2]):
        return Step(tf.reduce_min(large))


@kind("Feeding and fetching 10 MB")
def echo(x: Any, scale: float) -> Step:
    feeds: dict[Any, Any] = {}
    return Step(batch(normal(int(2500 * scale), 1000), feeds) - x, feeds=feeds)


@kind("3,000 tiny ops")
def tiny_ops(x: Any, scale: float) -> Step:
    square = normal(3, 3) * x
    for _ in range(int(1000 * scale)):
        square = tf.sigmoid(tf.transpose(square) - square)
    return Step(square)


def scan(x: Any, length: int, devices: list[str]) -> Step:
    def advance(state: Any, item: Any) -> Any:
        for device in devices:
            with tf.device(device):
                state = tf.sigmoid(state + item)
        return state

    return Step(tf.scan(advance, normal(length, 8) * x)[-1])


@kind("A scan over 4,000 items")
def local_scan(x: Any, scale: float) -> Step:
    return scan(x, int(4000 * scale), WORKERS[:1])


@kind("A scan over 150 items, on two tasks")
def spread_scan(x: Any, scale: float) -> Step:
    return scan(x, int(150 * scale), WORKERS[:2])


@kind("The first run of 6,000 nodes on three tasks")
def first_run(x: Any, scale: float) -> Step:
    recent = [x, x]
    for index in range(int(3000 * scale)):
        with tf.device(WORKERS[index // 250 % 3]):
            recent = [recent[1], tf.tanh(recent[0] + recent[1])]
    return Step(recent[1], in_a_new_session=True)


@kind("Layer normalisation and GELU of 12 MB")
def elementwise(x: Any, scale: float) -> Step:
    values = tf.Variable(normal(int(4000 * scale), 768)) * x
    mean, variance = tf.nn.moments(values, [1], keepdims=True)
    values = tf.nn.batch_normalization(values, mean, variance, parameter(768), parameter(768), 1e-5)
    return Step(tf.reduce_max(values * tf.sigmoid(1.702 * values), 0))


@kind("A product of matrices of side 1,200")
def product(x: Any, scale: float) -> Step:
    return Step(tf.reduce_sum(tf.matmul(parameter(int(1200 * scale), 1200) + x, parameter(1200, 1200)), 0))


@kind("Training a perceptron on ps tasks")
def perceptron(x: Any, scale: float) -> Step:
    feeds: dict[Any, Any] = {}
    with tf.device(tf.train.replica_device_setter(ps_tasks=2, worker_device=WORKERS[0])):
        values = batch(normal(100, 300), feeds) * x
        for width in (int(600 * scale), 200, 5):
            values = tf.nn.elu(tf.nn.xw_plus_b(values, parameter(values.shape[1], width), parameter(width)))
        return training(tf.train.RMSPropOptimizer(1e-4), values, feeds)


@kind("Training 20 embeddings on ps tasks")
def embeddings(x: Any, scale: float) -> Step:
    feeds: dict[Any, Any] = {}
    with tf.device(tf.train.replica_device_setter(ps_tasks=2, worker_device=WORKERS[0])):
        ids = tf.unstack(batch(np.random.default_rng(0).integers(30_000, size=(20, int(400 * scale))), feeds))
        vectors = tf.concat([tf.nn.embedding_lookup(parameter(30_000, 24), column) for column in ids], 1)
        return training(tf.train.AdagradOptimizer(0.01), tf.matmul(vectors * x, parameter(20 * 24, 1)), feeds)


@kind("Training a recurrent net of two layers on two tasks")
def recurrent(x: Any, scale: float) -> Step:
    values = normal(int(50 * scale), 20, 80) * x
    for device in WORKERS[:2]:
        with tf.device(device):
            mix = parameter(160, 80)
            values = tf.scan(lambda state, item, mix=mix: tf.tanh(tf.concat([state, item], 1) @ mix), values)
    with tf.device(WORKERS[1]):
        return training(tf.train.GradientDescentOptimizer(0.01), values, {})


@kind("Training a convolutional net")
def convolutional(x: Any, scale: float) -> Step:
    feeds: dict[Any, Any] = {}
    values = batch(normal(int(20 * scale), 48, 48, 3), feeds) * x
    for side, channels, stride in [(5, 24, 2), (3, 48, 1), (3, 96, 2), (3, 96, 1)]:
        values = tf.nn.conv2d(values, parameter(side, side, values.shape[3], channels), stride, "SAME")
        values = tf.nn.relu(tf.nn.bias_add(values, parameter(channels) / 10))
    return training(tf.train.MomentumOptimizer(1e-4, 0.9), tf.reduce_mean(values, [1, 2]), feeds)
