"""ONNX graphs in the forms that exporters write, and onnxruntime as the judge of what they compute."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


class Graph:
    """``g.Tanh(g.MatMul("x", g.random(3, 2)))`` adds two nodes. An operand that is not a name becomes a constant."""

    def __init__(self, shape=("n", 3), opset=20, dtype=np.float32, inputs=("x",)):
        self.nodes, self.constants, self.opset, self.dtype = [], [], opset, dtype
        self.type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs = [helper.make_tensor_value_info(name, self.type, shape) for name in inputs]
        self.rng = np.random.default_rng(0)

    def random(self, *shape):
        return self.rng.normal(size=shape)

    def dense(self, x, n_in=3, n_out=3):
        return self.Gemm(x, self.random(n_out, n_in), self.random(n_out), transB=1)

    def constant(self, value):
        array = np.asarray(value)
        name = f"constant_{len(self.constants)}"
        self.constants.append(
            numpy_helper.from_array(array.astype(self.dtype) if array.dtype.kind == "f" else array, name)
        )
        return name

    def __getattr__(self, operator):
        def add(*operands, results=1, **attributes):
            name = f"{operator}_{len(self.nodes)}"
            inputs = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
            outputs = [name, *(f"{name}_{k}" for k in range(1, results))]
            self.nodes.append(helper.make_node(operator, inputs, outputs, name, **attributes))
            return outputs if results > 1 else name

        return add

    def model(self, *outputs):
        results = [helper.make_tensor_value_info(name, self.type, None) for name in outputs]
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", 1)]
        graph = helper.make_graph(self.nodes, "graph", self.inputs, results, self.constants)
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def build(form, **options):
    graph = Graph(**options)
    return graph.model(*np.ravel(form(graph)).tolist())


def run(model, rows, together=True):
    """What onnxruntime makes of rows, fed in the shape that the model declares; if it may, all at once."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    inputs = session.get_inputs()
    rows = rows.astype(np.float64 if inputs[0].type == "tensor(double)" else np.float32)
    if len(inputs) > 1:
        batches = [rows] if together else rows[:, None]
        feeds = [{value.name: batch[:, [k]] for k, value in enumerate(inputs)} for batch in batches]
    else:
        shape = [size if isinstance(size, int) and size > 0 else -1 for size in inputs[0].shape or (-1, -1)]
        if shape[-1] == -1:
            shape[-1] = rows.shape[1]
        shape = shape if together else [abs(size) for size in shape]
        batches = [rows.reshape(shape)] if -1 in shape else rows.reshape(-1, *shape)
        feeds = [{inputs[0].name: batch} for batch in batches]
    ports = zip(*(session.run(None, feed) for feed in feeds), strict=True)
    return np.hstack([np.reshape(batches, (len(rows), -1)) for batches in ports])


def between_layers(activation):
    return lambda g: g.dense(activation(g, g.dense("x")))


def _gelu(g, z):
    return g.Mul(g.Mul(z, g.Add(g.Erf(g.Div(z, 1.4142135)), 1.0)), g.Constant(value_float=0.5))


def _gelu_by_erfc(g, z):
    return g.Mul(g.Mul(0.5, z), g.Sub(1.0, g.Erf(g.Mul(g.Neg(z), 0.70710678))))


def softplus(g, z, threshold=20.0):
    stretched = g.Mul(z, 2.5)
    return g.Where(g.Greater(stretched, threshold), z, g.Div(g.Softplus(stretched), 2.5))


def batch_norm(g, z, **attributes):
    return g.BatchNormalization(z, g.random(3), g.random(3), g.random(3), g.random(3) ** 2, epsilon=0.1, **attributes)


def _matlab(g):
    first = g.Conv(g.Sub("x", g.random(1, 1, 1, 3)), g.random(4, 1, 1, 3), g.random(4), pads=[0] * 4, group=1)
    return g.Flatten(g.Conv(g.Sigmoid(first), g.random(2, 4, 1, 1), g.random(2), kernel_shape=[1, 1]))


def _skl2onnx(g):
    scaled = g.Scaler("x", domain="ai.onnx.ml", offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, -1.0])
    hidden = g.Relu(g.Add(g.MatMul(g.Cast(scaled, to=TensorProto.FLOAT), g.random(3, 4)), g.random(1, 4)))
    return g.Reshape(g.Add(g.MatMul(hidden, g.random(4, 2)), g.random(1, 2)), [-1, 1])


def _columns(g):
    picked = g.ArrayFeatureExtractor("x", [2, 0], domain="ai.onnx.ml")
    return g.Tanh(g.dense(g.Concat(g.Div(picked, g.random(2)), g.Slice("x", [1], [2], [1]), axis=1)))


def _view(g):
    rows = g.Unsqueeze(g.Gather(g.Shape("x"), 0), [0])
    return g.Squeeze(g.dense(g.Reshape("x", g.Concat(rows, [-1], axis=0)), 6, 1), [1])


def _matmul(g):
    return g.MatMul(g.Tanh(g.Add(g.MatMul("x", g.random(3, 3)), g.random(3))), g.random(3, 3))


ACTIVATIONS = {  # form: (nodes, the activation that they are)
    "tanh": (lambda g, z: g.Tanh(z), "tanh"),
    "sigmoid": (lambda g, z: g.Sigmoid(z), "logistic"),
    "relu": (lambda g, z: g.Relu(z), "relu"),
    "leaky": (lambda g, z: g.LeakyRelu(z), "leaky_relu"),
    "leaky 0.2": (lambda g, z: g.LeakyRelu(z, alpha=0.2), "leaky_relu:0.2"),
    "prelu": (lambda g, z: g.PRelu(z, [0.25]), "leaky_relu:0.25"),
    "elu": (lambda g, z: g.Elu(z, alpha=1.0), "elu"),
    "celu": (lambda g, z: g.Celu(z, alpha=0.5), "elu"),
    "softplus": (lambda g, z: g.Softplus(z), "softplus"),
    "softplus with a threshold": (softplus, "softplus"),
    "silu": (lambda g, z: g.Mul(z, g.Sigmoid(z)), "silu"),
    "swish": (lambda g, z: g.Mul(g.Sigmoid(g.Mul(z, 1.7)), z), "silu"),
    "gelu": (lambda g, z: g.Gelu(z, approximate="none"), "gelu"),
    "gelu by erf": (_gelu, "gelu"),
    "gelu by erfc": (_gelu_by_erfc, "gelu"),
}

FORMS = {
    **{name: build(between_layers(nodes)) for name, (nodes, _) in ACTIVATIONS.items()},
    "transB 0": build(lambda g: g.Gemm(g.Tanh(g.Gemm("x", g.random(3, 3), g.random(3))), g.random(3, 3))),
    "alpha and beta": build(
        lambda g: g.Gemm(g.Tanh(g.dense("x")), g.random(3, 3), g.random(1, 3), alpha=2.0, beta=-0.5)
    ),
    "matmul": build(_matmul),
    "float64": build(_matmul, dtype=np.float64),
    "one row": build(_matmul, shape=[3]),
    "five rows": build(_matmul, shape=[5, 3]),
    "rows in two axes": build(_matmul, shape=[2, 5, 3]),
    "open width": build(_matmul, shape=[None, None]),
    "weights first": build(lambda g: g.Tanh(g.Add(g.MatMul(g.random(2, 3), "x"), g.random(2, 1))), shape=[3, 1]),
    "transA": build(lambda g: g.Gemm("x", g.random(3, 3), transA=1), shape=[3, 1]),
    "transposed weights": build(lambda g: g.MatMul("x", g.Transpose(g.Identity(g.random(3, 3))))),
    "transposed image": build(lambda g: g.dense(g.Flatten(g.Transpose("x", perm=[0, 2, 1])), 6), shape=["n", 2, 3]),
    "two linear layers": build(lambda g: g.dense(g.dense("x"))),
    "two activations": build(lambda g: g.Tanh(g.Relu("x"))),
    "scaled": build(lambda g: g.Sub(3.0, g.Mul(g.Sigmoid(g.dense(g.Div("x", g.Sqrt([1.0, 2.0, 3.0])))), g.random(3)))),
    "batch norm": build(between_layers(lambda g, z: g.Dropout(batch_norm(g, g.Relu(batch_norm(g, z)))))),
    "matlab": build(_matlab, shape=["n", 1, 1, 3], opset=8),
    "skl2onnx": build(_skl2onnx),
    "columns": build(_columns),
    "named columns": build(lambda g: g.dense(g.Concat("b", "c", "a", axis=1)), shape=["n", 1], inputs="abc"),
    "view": build(_view, shape=["n", 2, 3]),
}


def _image(g, z):
    return g.Reshape(g.dense(z, 3, 24), [0, 2, 3, 4])


def _squeeze_if_one(g, z):
    branches = {}
    for name, node in (("then", ("Squeeze", [z, g.constant([1])])), ("else", ("Identity", [z]))):
        result = helper.make_tensor_value_info(name, g.type, None)
        branches[f"{name}_branch"] = helper.make_graph([helper.make_node(*node, [name])], name, [], [result])
    return g.If(g.Equal(g.Gather(g.Shape(z), [1]), [1]), **branches)


def _assigned(g, z):
    """As PyTorch writes ``out = zeros(n, 3); out[:, 1] = z[:, 0]``."""
    rows = g.Unsqueeze(g.Range(0, g.Gather(g.Shape(z), 0), 1), [1])
    places = g.Concat(rows, g.Expand([1], g.Shape(rows)), axis=1)
    return g.ScatterND(g.ConstantOfShape(g.Shape(z)), places, g.Gather(z, 0, axis=1))


def _masked(g, z):
    above = g.Greater(z, 0.5)
    masks = (g.Cast(mask, to=TensorProto.FLOAT) for mask in (above, g.Not(above)))
    return g.Add(g.Mul(next(masks), g.Exp(z)), g.Mul(z, next(masks)))


def _each(names, *operands, **attributes):
    return lambda g, z: [getattr(g, name)(*(f(g, z) for f in operands), **attributes) for name in names.split()]


def _same(g, z):
    return z


def _tanh(g, z):
    return g.Tanh(g.Mul(z, 0.3))


def _positive(g, z):
    return g.Add(g.Abs(z), 1.1)


ML = {"domain": "ai.onnx.ml"}
STEPS = {  # of a dense layer's three values
    "residual": lambda g, z: g.Add(g.dense(g.Tanh(z)), "x"),
    "two heads": lambda g, z: [g.dense(g.Tanh(z), 3, 1), g.Exp(g.dense(g.Sigmoid(z), 3, 2))],
    "glu": lambda g, z: (lambda a, b: g.Mul(a, g.Sigmoid(b)))(*g.Split(g.dense(z, 3, 6), [3, 3], axis=1, results=2)),
    "uneven split": lambda g, z: g.Split(z, axis=-1, num_outputs=2, results=2)[::-1],
    "activations": _each("Selu Mish Softsign HardSwish HardSigmoid ThresholdedRelu Shrink Softmax LogSoftmax", _same),
    "other alphas": _each("Elu Celu Selu HardSigmoid LeakyRelu", _same, alpha=0.6),
    "tanh gelu": _each("Gelu", _same, approximate="tanh"),
    "slope by unit": lambda g, z: g.PRelu(z, g.random(3)),
    "low threshold": lambda g, z: softplus(g, z, threshold=2.0),
    "functions": _each("Sin Cos Tan Sinh Cosh Asin Acos Atan Asinh Atanh Erf Abs Neg", _tanh),
    "positive functions": _each("Log Sqrt Reciprocal Acosh", _positive),
    "rounding": _each("Floor Ceil Round Sign", _same),
    "of two": _each("Sub Mul Div Pow Max Min Sum Mean", _positive, lambda g, z: g.Exp(_tanh(g, z))),
    "clip": lambda g, z: [g.Clip(z, -0.5, 1.0), g.Clip(z, "", 0.5), g.Pow(z, 3.0), g.Pow(10.0, _tanh(g, z))],
    "where": lambda g, z: g.Where(g.And(g.Less(z, "x"), g.GreaterOrEqual(z, -1.0)), g.Sin(z), 2.0),
    "masks": _masked,
    "reductions": _each(
        "ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSumExp",
        _same,
        lambda g, z: [-1],
        keepdims=0,
    ),
    "running sums": lambda g, z: [g.CumSum(z, 1), g.CumSum(z, 1, exclusive=1, reverse=1)],
    "layer norm": lambda g, z: [g.LayerNormalization(z, g.random(3), g.random(3)), g.LpNormalization(z, p=1)],
    "instance norm": lambda g, z: g.InstanceNormalization(_image(g, z), g.random(2), g.random(2)),
    "einsum": lambda g, z: g.Einsum(z, g.random(2, 3, 3), g.Tanh(z), equation="ni,oij,nj->no"),
    "computed matrices": lambda g, z: g.MatMul(image := _image(g, z), g.Transpose(image, perm=[0, 1, 3, 2])),
    "ensemble": lambda g, z: g.ReduceMean(g.Tanh(g.MatMul(z, g.random(4, 3, 2))), [0], keepdims=0),
    "copies": lambda g, z: [
        g.Tile(z, [1, 2]),
        g.Expand(g.Unsqueeze(z, [1]), [2, 1]),
        g.Slice(z, [-1], [-9], [1], [-2]),
    ],
    "pads": lambda g, z: [g.Pad(z, [0, 2, 0, -1], 1.5), g.Pad(z, [1, 1], "", [1], mode="reflect")],
    "assignment": _assigned,
    "sequence": lambda g, z: g.SequenceAt(g.SplitToSequence(z, axis=1, keepdims=0), -1),
    "if on a shape": lambda g, z: _squeeze_if_one(g, g.dense(z, 3, 1)),
    "convolution": lambda g, z: [
        g.Conv(_image(g, z), g.random(4, 1, 2, 2), g.random(4), group=2, pads=[0, 1, 1, 0], dilations=[1, 2]),
        g.Conv(_image(g, z), g.random(1, 2, 2, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
        g.ConvTranspose(_image(g, z), g.random(2, 1, 2, 2), strides=[1, 2], pads=[1, 0, 0, 1], output_padding=[0, 1]),
    ],
    "pools": _each("MaxPool AveragePool", _image, kernel_shape=[2, 3], pads=[1, 0, 0, 1]),
    "global pools": _each("GlobalMaxPool GlobalAveragePool", _image),
    "scikit-learn": lambda g, z: [
        g.Normalizer(g.Imputer(z, imputed_value_floats=[0.0], replaced_value_float=np.nan, **ML), norm="L2", **ML),
        g.LinearRegressor(z, coefficients=g.random(6).tolist(), intercepts=[1.0, 2.0], targets=2, **ML),
    ],
    "a node that nothing needs": lambda g, z: [g.ArgMax(z), g.Tanh(z)][1],
}
GRAPHS = {name: build(lambda g, step=step: step(g, g.dense("x"))) for name, step in STEPS.items()}
GRAPHS["old softmax"] = build(lambda g: g.Softmax(_image(g, "x"), axis=2), opset=11)
GRAPHS["old attributes"] = build(lambda g: g.ReduceSum(g.Clip("x", min=-0.5), axes=[1]), opset=9)
GRAPHS["example batch"] = build(lambda g: g.Sin(g.Reshape(_image(g, "x"), [5, -1])), shape=[5, 3])


def saved(model, folder, **options):
    onnx.save(model, folder / "model.onnx", **options)
    return folder / "model.onnx"
