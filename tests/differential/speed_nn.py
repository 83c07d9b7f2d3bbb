"""The layers of neural networks, in shapes from small nets, ResNet and MobileNet."""

import numpy as np
from cases import Case, benchmarks


def label(*shapes):
    return " ".join("x".join(map(str, shape)) for shape in shapes)


def floats(draw, shape):
    return draw.rng.standard_normal(shape, np.float32)


def strided(shape, stride, channels):
    return [shape[0], -(-shape[1] // stride), -(-shape[2] // stride), channels]


@benchmarks
def bias(draw):
    for shape in [8, 16], [256, 1024], [32, 28, 28, 64], [16, 64, 64, 3]:
        yield label(shape), Case("BiasAdd", value=floats(draw, shape), bias=floats(draw, shape[-1:]))
        yield label(shape), Case("BiasAddGrad", out_backprop=floats(draw, shape))


@benchmarks
def softmax(draw):
    for shape in [4, 10], [20000, 3], [4096, 10], [4096, 128], [64, 32000], [1, 1000003]:
        x, labels = floats(draw, shape), draw.indices(shape[:1], shape[1])
        yield label(shape), Case("Softmax", logits=x)
        yield label(shape), Case("LogSoftmax", logits=x)
        yield label(shape), Case("SoftmaxCrossEntropyWithLogits", features=x, labels=np.abs(x))
        yield label(shape), Case("SparseSoftmaxCrossEntropyWithLogits", features=x, labels=labels)


def convolutions(draw, op, shape, kernel, stride, channels):
    x, weights, dy = floats(draw, shape), floats(draw, kernel), floats(draw, strided(shape, stride, channels))
    name, attrs = f"{label(shape, kernel)} /{stride}", {"strides": [1, stride, stride, 1], "padding": "SAME"}
    yield name, Case(op, input=x, filter=weights, **attrs)
    yield name, Case(f"{op}BackpropInput", input_sizes=np.int32(shape), filter=weights, out_backprop=dy, **attrs)
    yield name, Case(f"{op}BackpropFilter", input=x, filter_sizes=np.int32(kernel), out_backprop=dy, **attrs)


@benchmarks
def convolution(draw):
    for shape, kernel, stride in [
        ([1, 8, 8, 4], [3, 3, 4, 8], 1),
        ([64, 28, 28, 1], [5, 5, 1, 32], 1),
        ([4, 112, 112, 3], [7, 7, 3, 64], 2),
        ([8, 28, 28, 64], [3, 3, 64, 64], 1),
        ([8, 28, 28, 64], [3, 3, 64, 128], 2),
        ([8, 14, 14, 512], [1, 1, 512, 128], 1),
        ([2, 7, 7, 512], [3, 3, 512, 512], 1),
        ([5, 33, 31, 19], [3, 2, 19, 37], 1),
    ]:
        yield from convolutions(draw, "Conv2D", shape, kernel, stride, kernel[3])


@benchmarks
def depthwise(draw):
    for shape, kernel, stride in [
        ([1, 8, 8, 4], [3, 3, 4, 1], 1),
        ([8, 56, 56, 32], [3, 3, 32, 1], 1),
        ([8, 28, 28, 192], [5, 5, 192, 1], 2),
        ([5, 33, 31, 19], [3, 3, 19, 2], 1),
    ]:
        yield from convolutions(draw, "DepthwiseConv2dNative", shape, kernel, stride, kernel[2] * kernel[3])


@benchmarks
def pooling(draw):
    for shape, size, stride in [
        ([1, 8, 8, 4], 2, 2),
        ([64, 28, 28, 32], 2, 2),
        ([8, 56, 56, 64], 3, 2),
        ([5, 33, 31, 19], 3, 1),
        ([16, 64, 64, 3], 2, 2),
    ]:
        x, dy = floats(draw, shape), floats(draw, strided(shape, stride, shape[3]))
        name = f"{label(shape, [size, size])} /{stride}"
        attrs = {"ksize": [1, size, size, 1], "strides": [1, stride, stride, 1], "padding": "SAME"}
        yield name, Case("MaxPool", input=x, **attrs)
        yield name, Case("MaxPoolGrad", orig_input=x, orig_output=dy, grad=dy, **attrs)
        yield name, Case("AvgPool", value=x, **attrs)
        yield name, Case("AvgPoolGrad", orig_input_shape=np.int32(shape), grad=dy, **attrs)


@benchmarks
def batch_norm(draw):
    for shape in [2, 4, 4, 8], [32, 28, 28, 64], [32, 7, 7, 512], [5, 33, 31, 19]:
        x, v = floats(draw, shape), np.ones(shape[3], np.float32)
        forward = {"x": x, "scale": v, "offset": v, "mean": v, "variance": v}
        yield f"{label(shape)} training", Case("FusedBatchNormV3", **forward)
        yield f"{label(shape)} inference", Case("FusedBatchNormV3", **forward, is_training=False)
        saved = {"reserve_space_1": v, "reserve_space_2": v, "reserve_space_3": v}
        yield label(shape), Case("FusedBatchNormGradV3", y_backprop=floats(draw, shape), x=x, scale=v, **saved)
