"""Biases, softmax, convolutions, pooling and batch normalisation.

graphmill runs more than TensorFlow's own CPU kernels do: NCHW images, and dilations and groups in every op. Those are
left to the C++ tests.
"""

import numpy as np
import tensorflow as tf
from cases import FLOATING, INDEX, NUMERIC, REAL, SIGNED, Case, bfloat16, generates

HALVES = [np.float16, bfloat16]


def spoiled(draw, shape):
    """Now and then, the shape with one axis too long or missing."""
    if not shape or not draw.chance(0.05):
        return shape
    axis = draw.integer(0, len(shape) - 1)
    return shape[:axis] + draw.choice([[], [shape[axis] + 3]]) + shape[axis + 1 :]


@generates("BiasAdd", "BiasAddGrad")
def bias(draw, op):
    dtype, shape = draw.choice(NUMERIC), draw.shape(min_rank=1, max_rank=5, most=4)
    data_format = draw.choice(["NHWC", "NCHW"])
    if op == "BiasAddGrad":
        return Case(op, out_backprop=draw.ordinary(shape, dtype), data_format=data_format).loosened(10)
    channels = shape[1:2] if data_format == "NCHW" else shape[-1:]
    bias = draw.values(spoiled(draw, channels), dtype)
    return Case(op, value=draw.values(shape, dtype), bias=bias, data_format=data_format)


@generates("Softmax", "LogSoftmax")
def softmax(draw, op):
    return Case(op, logits=draw.values(draw.shape(), draw.choice(FLOATING)))


@generates("SoftmaxCrossEntropyWithLogits")
def cross_entropy(draw, op):
    # Without classes, TensorFlow leaves the losses uninitialised.
    dtype, shape = draw.choice(FLOATING), [draw.size(40), draw.integer(1, 40)]
    labels = draw.ordinary(spoiled(draw, draw.broadcastable(shape)), dtype)
    return Case(op, features=draw.values(shape, dtype), labels=labels).loosened(10)


@generates("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(draw, op):
    batch, classes = draw.size(40), draw.size(40)
    labels = draw.indices(spoiled(draw, [batch]), classes + draw.chance(0.1), draw.choice(INDEX))
    return Case(op, features=draw.values([batch, classes], draw.choice(FLOATING)), labels=labels)


class Window:
    """A batch of images and a window that fits them, unless they are spoiled."""

    def __init__(self, draw, explicit=True, dilate=False, square_strides=False, most_padding=None):
        self.batch = draw.size(3)
        self.size = [draw.integer(1, 4), draw.integer(1, 4)]
        self.dilations = [draw.integer(1, 3) if dilate else 1 for _ in range(2)]
        self.strides = [draw.integer(1, 3)] * 2 if square_strides else [draw.integer(1, 3), draw.integer(1, 3)]
        spans = [(size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilations, strict=True)]
        self.attrs = {"strides": [1, *self.strides, 1], "padding": draw.choice(["SAME", "VALID"])}
        self.image = [
            draw.integer(1 if self.attrs["padding"] == "SAME" else span, draw.choice([12, 30])) for span in spans
        ]
        paddings = [0] * 4
        if explicit and self.attrs["padding"] == "VALID" and draw.chance():
            paddings = [draw.integer(0, most_padding or self.size[i // 2] - 1) for i in range(4)]
            self.attrs |= {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *paddings, 0, 0]}
        if self.attrs["padding"] == "SAME":
            spans = [1, 1]
        self.result = [(self.image[i] + sum(paddings[2 * i :][:2]) - spans[i]) // self.strides[i] + 1 for i in range(2)]

    def input(self, channels):
        return [self.batch, *self.image, channels]

    def output(self, channels):
        return [self.batch, *self.result, channels]


def draw_channels(draw):
    return draw.integer(1, draw.choice([4, 4, 20, 140]))


@generates("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")
@generates("DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter")
def convolution(draw, op):
    depthwise = op.startswith("Depthwise")
    dtype = draw.choice(FLOATING + ([np.int32] if op in ("Conv2D", "Conv2DBackpropInput") else []))
    window = Window(draw, dilate=op == "Conv2D" and draw.chance(), square_strides=depthwise, most_padding=4)
    groups = draw.integer(1, 3) if op == "Conv2D" and draw.chance(0.3) else 1
    # TensorFlow sums half precision as it is, which only short sums survive.
    inputs = draw.integer(1, 3) if dtype in HALVES else draw_channels(draw)
    outputs = groups * (draw.integer(1, 3) if depthwise or dtype in HALVES else draw_channels(draw))
    if op == "DepthwiseConv2dNativeBackpropFilter" and (window.batch == 0 or dtype in HALVES):
        window.batch = 1  # For an empty batch, it leaves this result uninitialised.
    x, kernel = window.input(inputs * groups), [*window.size, inputs, outputs]
    dy = draw.ordinary(spoiled(draw, window.output(inputs * outputs if depthwise else outputs)), dtype)
    if op.endswith("BackpropInput"):
        sizes = window.image if not depthwise and draw.chance(0.2) else x
        arguments = {"input_sizes": np.int32(sizes), "filter": draw.ordinary(kernel, dtype), "out_backprop": dy}
    elif op.endswith("BackpropFilter"):
        arguments = {"input": draw.ordinary(x, dtype), "filter_sizes": np.int32(kernel), "out_backprop": dy}
    else:
        arguments = {"input": draw.ordinary(spoiled(draw, x), dtype), "filter": draw.ordinary(kernel, dtype)}
    return Case(op, **arguments, **window.attrs, dilations=[1, *window.dilations, 1]).loosened(20)


@generates("MaxPool", "MaxPoolV2", "MaxPoolGrad", "MaxPoolGradV2")
def max_pool(draw, op):
    window, channels = Window(draw, explicit=not op.endswith("V2")), draw_channels(draw)
    attrs = window.attrs | {"ksize": [1, *window.size, 1]}
    if draw.chance(0.1):
        across = [1, 1, 1, draw.integer(2, 3)]
        attrs = {"ksize": across, "strides": across, "padding": "VALID"}
    if op.endswith("V2"):
        attrs |= {name: np.int32(attrs[name]) for name in ("ksize", "strides")}
    dtype = draw.choice(REAL if "Grad" in op else [*FLOATING, *SIGNED, np.uint8, np.uint16])
    # Where a window has no finite value, each half type has its own lowest number in TensorFlow.
    values = draw.ordinary if dtype in HALVES or attrs["ksize"][3] > 1 else draw.values
    if "Grad" not in op:
        return Case(op, input=values(spoiled(draw, window.input(channels)), dtype), **attrs)
    x, y = values(window.input(channels), dtype), draw.ordinary(window.output(channels), dtype)
    return Case(op, orig_input=x, orig_output=y, grad=draw.ordinary(spoiled(draw, list(y.shape)), dtype), **attrs)


@generates("AvgPool", "AvgPoolGrad")
def average_pool(draw, op):
    window, channels, dtype = Window(draw, explicit=False), draw_channels(draw), draw.choice(FLOATING)
    attrs = window.attrs | {"ksize": [1, *window.size, 1]}
    if op == "AvgPool":
        return Case(op, value=draw.values(spoiled(draw, window.input(channels)), dtype), **attrs)
    dy = draw.values(window.output(channels), dtype)
    return Case(op, orig_input_shape=np.int32(window.input(channels)), grad=dy, **attrs)


def batch_norm_in_use(**arguments):
    """The reserved outputs mean something only in training, and the last one never does."""
    return tf.raw_ops.FusedBatchNormV3(**arguments)[: 5 if arguments["is_training"] else 3]


@generates("FusedBatchNormV3", "FusedBatchNormGradV3")
def batch_norm(draw, op):
    dtype, training = draw.choice([*HALVES, np.float32, np.float32]), draw.chance()
    formats = ["NHWC", "NDHWC"] + (["NCHW", "NCDHW"] if training or op == "FusedBatchNormV3" else [])
    data_format, channels = draw.choice(formats), draw_channels(draw)
    # For an empty batch, some of TensorFlow's outputs are uninitialised or have the wrong rank.
    shape = [channels if axis == "C" else draw.integer(1, 4) for axis in data_format]
    x, scale = draw.ordinary(shape, dtype), draw.ordinary(spoiled(draw, [channels]), np.float32)
    mean, variance = draw.ordinary([channels], np.float32), draw.ordinary([channels], np.float32) ** 2 + 0.5
    common = {"x": x, "scale": scale, "epsilon": 0.01, "data_format": data_format, "is_training": training}
    if op == "FusedBatchNormGradV3":
        saved = {"reserve_space_1": mean, "reserve_space_2": variance, "reserve_space_3": np.float32(0)}
        return Case(op, y_backprop=draw.ordinary(shape, dtype), **saved, **common).loosened(5)
    factor = draw.choice([1.0, 0.25])
    if training and factor == 1 and draw.chance():
        mean = variance = np.float32([])
    running = {"mean": mean, "variance": variance, "exponential_avg_factor": factor}
    return Case(batch_norm_in_use, offset=draw.ordinary([channels], np.float32), **running, **common).loosened(5)
