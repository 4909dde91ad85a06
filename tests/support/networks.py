"""ONNX models for tests: a builder for hand-made ones, seeded random ones, and the oracle."""

import math
import subprocess

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


class Builder:
    """Builds a model node by node. Values are their names; arrays become initializers.

    net = Builder()
    x = net.input((3, 5, 8, 7))
    net.model(net.op("Relu", net.conv(x, 6, (1, 3, 3))))
    """

    def __init__(self, seed=0, opset=17):
        self.rng = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.inputs, self.initializers = [], [], []

    def input(self, shape, name="x", batch="batch", element_type=TensorProto.FLOAT):
        """`shape` is that of one sample."""
        self.inputs.append(helper.make_tensor_value_info(name, element_type, [batch, *shape]))
        return name

    def constant(self, values):
        """Real values are stored as float32, unless they are a float16 array."""
        array = np.asarray(values)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def normal(self, *shape, deviation=1.0):
        return (self.rng.standard_normal(shape) * deviation).astype(np.float32)

    def uniform(self, low, high, *shape):
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def op(self, op_type, *inputs, name=None, **attributes):
        """Adds any node with one output. None leaves an optional input out."""
        names = [
            "" if value is None else value if isinstance(value, str) else self.constant(value)
            for value in inputs
        ]
        name = name or f"{op_type.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def shape(self, value):
        """One sample's shape, by ONNX's shape inference."""
        graph = self._inferred().graph
        info = next(info for info in [*graph.input, *graph.value_info] if info.name == value)
        return tuple(axis.dim_value for axis in info.type.tensor_type.shape.dim[1:])

    def conv(self, x, channels, kernel, keep=1.0, **attributes):
        """With He's weights, padded to keep the size unless `pads` or `auto_pad` is given.

        `keep` is the share of its 8-output by 4-input blocks that are not zero.
        """
        inputs = self.shape(x)[0] // attributes.get("group", 1)
        if "auto_pad" not in attributes:
            dilations = attributes.get("dilations", [1] * len(kernel))
            halo = [(size - 1) // 2 * step for size, step in zip(kernel, dilations, strict=True)]
            attributes.setdefault("pads", halo * 2)
        weights = self.weights((channels, inputs, *kernel), keep)
        return self.op("Conv", x, weights, self.normal(channels, deviation=0.1), **attributes)

    def conv_transpose(self, x, channels, kernel, **attributes):
        inputs, groups = self.shape(x)[0], attributes.get("group", 1)
        terms = inputs // groups * math.prod(kernel) / math.prod(attributes.get("strides", [1]))
        weights = self.normal(inputs, channels // groups, *kernel, deviation=math.sqrt(2 / terms))
        bias = self.normal(channels, deviation=0.1)
        return self.op("ConvTranspose", x, weights, bias, **attributes)

    def dense(self, x, features, keep=1.0):
        weights = self.weights((features, self.shape(x)[0]), keep)
        return self.op("Gemm", x, weights, self.normal(features, deviation=0.1), transB=1)

    def batch_norm(self, x):
        channels = self.shape(x)[0]
        scale, variance = self.uniform(0.7, 1.4, 2, channels)
        shift, mean = self.normal(2, channels, deviation=0.2)
        return self.op("BatchNormalization", x, scale, shift, mean, variance)

    def instance_norm(self, x):
        channels = self.shape(x)[0]
        scale, shift = self.uniform(0.7, 1.4, channels), self.normal(channels, deviation=0.2)
        return self.op("InstanceNormalization", x, scale, shift)

    def group_norm(self, x, groups):
        """In pieces, as PyTorch writes it."""
        shape = self.shape(x)
        per_channel = (shape[0], *[1] * (len(shape) - 1))
        grouped = self.op("Reshape", x, [0, groups, -1])
        grouped = self.op("InstanceNormalization", grouped, np.ones(groups), np.zeros(groups))
        x = self.op("Reshape", grouped, [0, *shape])
        x = self.op("Mul", x, self.uniform(0.7, 1.4, *per_channel))
        return self.op("Add", x, self.normal(*per_channel, deviation=0.2))

    def weights(self, shape, keep=1.0):
        blocks = self.rng.random((-(-shape[0] // 8), -(-shape[1] // 4), *shape[2:])) < keep
        blocks.flat[0] = True
        mask = blocks.repeat(8, axis=0).repeat(4, axis=1)[: shape[0], : shape[1]]
        deviation = math.sqrt(2 / (math.prod(shape[1:]) * mask.mean()))
        return np.where(mask, self.normal(*shape, deviation=deviation), np.float32(0))

    def model(self, *outputs):
        """The model whose outputs are these values, typed by shape inference where it can."""
        model = self._inferred()
        known = {info.name: info for info in [*model.graph.input, *model.graph.value_info]}
        for name in outputs:
            untyped = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            model.graph.output.append(known.get(name, untyped))
        del model.graph.value_info[:]
        return model

    def _inferred(self):
        graph = helper.make_graph(self.nodes, "test", self.inputs, [], self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model_gen_version(graph, opset_imports=opsets)
        return onnx.shape_inference.infer_shapes(model, data_prop=True)


KERNELS = [(1, 3, 3), (3, 1, 1), (3, 3, 3), (3, 5, 5), (1, 7, 7), (1, 1, 1)]
CHANNELS = [3, 5, 7, 8, 11, 13, 16, 19, 21]


class _RandomLayers:
    """Each public method appends one randomly shaped block to a 3D map."""

    def __init__(self, net, keep):
        self.net, self.keep = net, keep

    def pick(self, choices):
        return choices[self.net.rng.integers(len(choices))]

    def _strides(self, x):
        return [self.pick([1, 2]) if size >= 4 else 1 for size in self.net.shape(x)[1:]]

    def _conv(self, x, channels=None, **attributes):
        channels = channels or self.pick(CHANNELS)
        return self.net.conv(x, channels, self.pick(KERNELS), self.keep, **attributes)

    def plain(self, x):
        x = self._conv(x, strides=self.pick([[1, 1, 1], self._strides(x)]))
        return self.net.op("Relu", self.pick([self.net.batch_norm, lambda same: same])(x))

    def residual(self, x):
        net = self.net
        channels, strides = net.shape(x)[0], [1, 1, 1]
        shortcut = x
        if self.pick([False, True]):
            channels, strides = self.pick(CHANNELS), self._strides(x)
            shortcut = net.conv(x, channels, (1, 1, 1), strides=strides)
        branch = self._conv(net.op("Relu", self._conv(x, strides=strides)), channels)
        return net.op("Relu", net.op("Add", *self.pick([(branch, shortcut), (shortcut, branch)])))

    def _pool(self, op_type, x, **attributes):
        kernel = [self.pick([1, 2, 3]) if size >= 4 else 1 for size in self.net.shape(x)[1:]]
        pads = [self.pick([0, 1]) if size == 3 else 0 for size in kernel]
        strides = [min(size, 2) for size in kernel]
        return self.net.op(
            op_type, x, kernel_shape=kernel, strides=strides, pads=pads * 2, **attributes
        )

    def max_pool(self, x):
        return self._pool("MaxPool", x)

    def average_pool(self, x):
        return self._pool("AveragePool", x, count_include_pad=self.pick([0, 1]))

    def dilated(self, x):
        dilations = [self.pick([1, 2, 3]) for _ in range(3)]
        x = self.net.conv(x, self.pick(CHANNELS), (3, 3, 3), self.keep, dilations=dilations)
        return self.net.op("LeakyRelu", x, alpha=0.1)

    def depthwise(self, x):
        channels = self.net.shape(x)[0]
        x = self.net.conv(x, channels * self.pick([1, 2]), (3, 3, 3), group=channels)
        return self.net.op(self.pick(["HardSwish", "Elu", "Tanh"]), x)

    def _factors(self, x):
        return [self.pick([1, 2]) if size <= 8 else 1 for size in self.net.shape(x)[1:]]

    def transposed(self, x):
        strides = self._factors(x)
        extra = [stride - 1 for stride in strides]
        kernel, attributes = self.pick(
            [(strides, {}), ((3, 3, 3), {"pads": [1] * 6, "output_padding": extra})]
        )
        channels = self.pick(CHANNELS)
        x = self.net.conv_transpose(x, channels, kernel, strides=strides, **attributes)
        return self.net.op("PRelu", x, self.net.uniform(-0.5, 1.2, channels, 1, 1, 1))

    def resized(self, x):
        scales = np.array([1, 1, *self._factors(x)], np.float32)
        return self.net.op("Resize", x, None, scales, mode=self.pick(["nearest", "linear"]))

    def concatenated(self, x):
        joined = self.net.op("Concat", x, self._conv(x), axis=1)
        return self.net.op("Relu", self.net.batch_norm(joined))

    def normalized(self, x):
        x = self._conv(x, self.pick([6, 9, 12]))
        by_groups = self.pick([False, True])
        x = self.net.group_norm(x, 3) if by_groups else self.net.instance_norm(x)
        return self.net.op("Relu", x)

    def excited(self, x):
        net = self.net
        gate = net.op("Relu", net.conv(net.op("GlobalAveragePool", x), 5, (1, 1, 1)))
        x = net.op("Mul", x, net.op("Sigmoid", net.conv(gate, net.shape(x)[0], (1, 1, 1))))
        return net.op("Mul", x, net.op("Sigmoid", x))

    def padded(self, x):
        begin, end = self.net.rng.integers(0, 2, (2, 3))
        mode = self.pick(["constant", "edge", "reflect"])
        return self.net.op("Pad", x, [0, 0, *begin, 0, 0, *end], mode=mode)

    def classifier(self, x):
        net = self.net
        if self.pick([False, True]) or math.prod(net.shape(x)) > 4000:
            x = net.op("GlobalAveragePool", x)
        x = net.op("Flatten", x)
        if self.pick([False, True]):
            x = net.op("Relu", net.dense(x, self.pick([17, 24]), self.keep))
        return net.dense(x, self.pick([7, 10, 13]))


def random_network(seed, *, blocks=4, head=None, wide=False, keep=1.0, shape=None):
    """A small 3D CNN with the input "x" and a symbolic batch.

    head: "classifier" or "map"; by default the seed chooses.
    wide: draw from the operators of medical and mobile networks too.
    keep: the share of weight blocks that are not zero, in all but the first and last layers.
    shape: one sample's; by default 1 to 5 channels and three unequal sizes.
    """
    net = Builder(seed)
    layers = _RandomLayers(net, keep=1.0)
    extent = [layers.pick(sizes) for sizes in ([4, 5, 6], [8, 9, 12], [7, 10, 11])]
    x = layers.plain(net.input(shape or (layers.pick([1, 2, 3, 5]), *extent)))
    layers.keep = keep
    kinds = [layers.plain, layers.residual, layers.residual, layers.max_pool]
    if wide:
        kinds += [layers.average_pool, layers.dilated, layers.depthwise, layers.transposed]
        kinds += [layers.resized, layers.concatenated, layers.normalized, layers.excited]
        kinds += [layers.padded]
    for _ in range(blocks - 1):
        x = layers.pick(kinds)(x)
    if (head or layers.pick(["classifier", "map"])) == "classifier":
        return net.model(layers.classifier(x))
    return net.model(net.conv(x, layers.pick(CHANNELS), layers.pick(KERNELS[:3])))


def random_samples(model, count=4, seed=0):
    """Standard normal samples for the model's first input."""
    axes = model.graph.input[0].type.tensor_type.shape.dim[1:]
    shape = (count, *[axis.dim_value for axis in axes])
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def onnxruntime_outputs(model, inputs):
    """Every output by name, [samples, ...], with ONNX Runtime's optimiser off.

    `model` is a ModelProto or a path. `inputs` is an array of samples, or a dict of them by name.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    first = session.get_inputs()[0]
    inputs = inputs if isinstance(inputs, dict) else {first.name: inputs}
    step = first.shape[0] if isinstance(first.shape[0], int) else 1
    runs = [
        session.run(None, {name: array[start : start + step] for name, array in inputs.items()})
        for start in range(0, len(inputs[first.name]), step)
    ]
    return {
        output.name: np.concatenate([np.atleast_1d(run[index]) for run in runs])
        for index, output in enumerate(session.get_outputs())
    }


def onnxruntime_output(model, inputs):
    """The first of onnxruntime_outputs()."""
    return next(iter(onnxruntime_outputs(model, inputs).values()))


def round_trip(source, target):
    """Imports the file `source`, exports it as `target`, and returns that model."""
    subprocess.run(["onnx_round_trip", source, target], check=True)
    return onnx.load(target)


def relative_error(actual, expected):
    """The relative L2 distance. "Within INT8 error" is at most 0.1."""
    assert actual.shape == expected.shape
    expected = expected.astype(np.float64)
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
