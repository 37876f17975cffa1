import copy

import numpy as np
import pytest
from interop.graphs import ACTIVATIONS, FORMS, GRAPHS, Graph, batch_norm, between_layers, build, run, saved
from onnx import AttributeProto, TensorProto, helper, numpy_helper

import backsolve as bs


def assert_matches_onnxruntime(net, model):
    rows = np.random.default_rng(1).normal(size=(20, net.layer_sizes[0]))
    np.testing.assert_allclose(net.predict(rows), run(model, rows), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_chain_matches_onnxruntime(form, tmp_path):
    net = bs.load(saved(FORMS[form], tmp_path))
    assert_matches_onnxruntime(net, FORMS[form])
    assert len(net.weights) == len(net.layer_sizes) - 1


@pytest.mark.parametrize("form", GRAPHS)
def test_graph_matches_onnxruntime(form, tmp_path):
    assert_matches_onnxruntime(bs.load(saved(GRAPHS[form], tmp_path)), GRAPHS[form])


@pytest.mark.parametrize(
    ("form", "activations"),
    [
        *((form, (name, "identity")) for form, (_, name) in ACTIVATIONS.items()),
        ("two linear layers", ("identity",)),
        ("batch norm", ("relu", "identity")),
        ("scaled", ("logistic", "identity")),
    ],
)
def test_affine_steps_are_folded(form, activations, tmp_path):
    assert bs.load(saved(FORMS[form], tmp_path)).activations == activations


def test_inputs_of_one_column_give_their_names(tmp_path):
    assert bs.load(saved(FORMS["named columns"], tmp_path)).input_names == ("a", "b", "c")


def test_old_matlab_file_with_gemm_on_four_axes_and_weights_among_its_inputs(tmp_path):
    g = Graph([1, 1, 1, 3], opset=6)
    mean, weights = np.array([1.0, 2, 3]), np.array([[1.0, 2, 3], [4, 5, 7]])
    model = g.model(
        g.Gemm(g.Sub("x", mean.reshape(1, 1, 1, 3), broadcast=1), weights, [1.0, -1], broadcast=1, transB=1)
    )
    model.graph.input.extend(helper.make_tensor_value_info(c.name, c.data_type, c.dims) for c in g.constants)
    assert bs.load(saved(model, tmp_path)).predict([2, 2, 5]).tolist() == [[8, 17]]


def test_wide_bottleneck_stays_factored(tmp_path):
    model = build(lambda g: g.dense(g.dense("x", 2000, 1), 1, 2000), shape=["n", 2000])
    assert bs.load(saved(model, tmp_path)).layer_sizes == (2000, 1, 2000)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (lambda g, z: g.Hardmax(z), r"'Hardmax_1' \(Hardmax\)"),
        (lambda g, z: g.Tanh(z, domain="elsewhere"), "elsewhere.Tanh"),
        (lambda g, z: g.Tanh(z, gain=2.0), "Tanh_1.*gain"),
        (lambda g, z: g.Add(z, g.random(3), axis=0, broadcast=1), "Add_1.*keyword"),
        (lambda g, z: g.Cast(z, to=TensorProto.INT64), "Cast_1"),
        (lambda g, z: g.Gather(g.random(3, 3), g.Cast(g.Less(z, 0.0), to=TensorProto.INT64)), "Gather_3.*computed"),
        (lambda g, z: g.If(g.Less(z, 0.0)), "If_2.*control flow"),
        (lambda g, z: g.Dropout(z, 0.5, True), "Dropout_1.*random"),
        (lambda g, z: g.Add(z, g.RandomNormalLike(z)), "RandomNormalLike_1"),
        (lambda g, z: g.Dropout(z, results=2)[1], "Dropout_1.*only its first output"),
        (lambda g, z: batch_norm(g, z, training_mode=1), "BatchNormalization_1.*each batch"),
        (lambda g, z: g.Sub(z, g.ReduceMean(z, [0])), "ReduceMean_1.*mixes different rows"),
        (lambda g, z: g.Div(z, 0.0), "expected finite numbers"),
    ],
)
@pytest.mark.parametrize("rows", ["n", 3])
def test_anything_else_is_refused_by_name(nodes, message, rows, tmp_path):
    with pytest.raises(ValueError, match=f"model.onnx: .*{message}"):
        bs.load(saved(build(between_layers(nodes), shape=[rows, 3]), tmp_path))


@pytest.mark.parametrize(
    ("nodes", "rows", "message"),
    [
        (lambda g, z: g.Add(z, g.random(3, 1)), 3, "treats them differently"),
        (lambda g, z: g.Transpose(z), 3, "mixes"),
        (lambda g, z: g.Div(z, g.Cast(g.Size(z), to=TensorProto.FLOAT)), "n", "could not be followed"),
    ],
)
def test_each_row_must_stand_alone(nodes, rows, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        bs.load(saved(build(between_layers(nodes), shape=[rows, 3]), tmp_path))


def test_outputs_are_joined_under_their_names(tmp_path):
    assert bs.load(saved(GRAPHS["two heads"], tmp_path)).output_names == ("Gemm_2", "Exp_5_0", "Exp_5_1")


def test_rows_may_lie_on_any_axis_of_an_output(tmp_path):
    model = build(lambda g: g.MatMul("x", np.array([[[1.0], [0], [0]], [[0], [0], [2]]])))
    assert bs.load(saved(model, tmp_path)).predict([[1, 2, 3], [4, 5, 6]]).tolist() == [[1, 6], [4, 12]]


def test_large_example_batch_costs_nothing(tmp_path):
    model = build(lambda g: g.Sin(g.Reshape("x", [10**7, -1])), shape=[10**7, 3])
    np.testing.assert_allclose(bs.load(saved(model, tmp_path)).predict([1, 2, 3]), np.sin([[1, 2, 3]]))


def test_branch_that_is_masked_out_may_be_nan(tmp_path):
    model = build(lambda g: g.Mul(g.Sqrt("x"), g.Cast(g.Greater("x", 0.0), to=TensorProto.FLOAT)))
    assert bs.load(saved(model, tmp_path)).predict([-1, 4, 9]).tolist() == [[0, 2, 3]]


def test_text_input_that_nothing_reads_is_left_out(tmp_path):
    model = copy.deepcopy(FORMS["named columns"])
    model.graph.input.insert(1, helper.make_tensor_value_info("note", TensorProto.STRING, ["n", 1]))
    assert bs.load(saved(model, tmp_path)).input_names == ("a", "b", "c")


def with_function(body, **attributes):
    model = build(lambda g: g.Own("x", domain="own", **attributes))
    model.opset_import.append(helper.make_opsetid("own", 1))
    model.functions.append(helper.make_function("own", "Own", ["a"], ["b"], body, model.opset_import, list(attributes)))
    return model


def test_function_of_the_model(tmp_path):
    node = helper.make_node("LeakyRelu", ["a"], ["b"])
    node.attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
    model = with_function([node], slope=0.25)
    assert_matches_onnxruntime(bs.load(saved(model, tmp_path)), model)


def test_function_that_calls_itself(tmp_path):
    calls = [helper.make_node("Own", ["a"], [name], domain="own") for name in "cb"]
    with pytest.raises(ValueError, match=r"model\.onnx"):
        bs.load(saved(with_function(calls), tmp_path))


def test_whole_number_arithmetic_is_refused(tmp_path):
    with pytest.raises(ValueError, match="expected a floating-point tensor"):
        bs.load(saved(build(lambda g: g.Div("x", 2), dtype=np.int64), tmp_path))


def repeated(step, start, times):
    for _ in range(times):
        start = step(start)
    return start


@pytest.mark.parametrize(
    ("form", "width", "message"),
    [
        (lambda g: g.Tanh("x"), 10**12, "1,000,000,000,000 inputs; the limit is 4,096"),
        (lambda g: repeated(g.Tanh, "x", 33_000), 3, "33,000 nodes; the limit is 32,768"),
        (lambda g: g.Add("x", repeated(g.Neg, g.ConstantOfShape([4000, 4000]), 9)), 3, "far more numbers"),
        (lambda g: g.Add("x", g.Mul(np.ones((10**4, 1)), np.ones(10**4))), 3, "100,000,000 numbers"),
        (lambda g: g.Gather("x", np.zeros(10**5, int), axis=1), 4096, "100,000 values in one vector"),
        (lambda g: g.Add("x", g.ConstantOfShape([10**6, 10**6])), 3, "1,000,000,000,000 numbers"),
        (lambda g: g.Add("x", g.Range(0.0, 1e12, 1.0)), 3, "Range_0.*numbers"),
        (lambda g: g.Tile("x", [10**6, 10**6]), 3, "Tile_0.*numbers"),
        (lambda g: g.Pad("x", [0, 0, 0, 10**12]), 3, "Pad_0.*numbers"),
        (lambda g: g.Add("x", g.MatMul(*[g.ConstantOfShape([3000, 3000])] * 2)), 3, "multiplications"),
    ],
)
def test_small_file_cannot_fill_memory(form, width, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        bs.load(saved(build(form, shape=["n", width]), tmp_path))


def test_repeated_steps_are_limited_too(tmp_path, monkeypatch):
    monkeypatch.setattr("backsolve._model.builder.tape._MOST_REPEATS", 10)
    with pytest.raises(ValueError, match="10 steps have repeated"):
        bs.load(saved(build(lambda g: [g.Tanh("x") for _ in range(12)]), tmp_path))


def test_tensor_that_lies_about_its_shape(tmp_path):
    model = copy.deepcopy(FORMS["tanh"])
    model.graph.initializer[0].dims[:] = [10**6, 10**6]
    with pytest.raises(ValueError, match=r"model\.onnx"):
        bs.load(saved(model, tmp_path))


def test_weights_in_a_side_file(tmp_path):
    path = saved(copy.deepcopy(FORMS["tanh"]), tmp_path, save_as_external_data=True, size_threshold=0, location="data")
    assert_matches_onnxruntime(bs.load(path), FORMS["tanh"])
    (tmp_path / "data").write_bytes(bytes(40))
    with pytest.raises(ValueError, match="'data', which is too short"):
        bs.load(path)
    (tmp_path / "data").unlink()
    with pytest.raises(ValueError, match="'data', which is missing"):
        bs.load(path)


@pytest.mark.parametrize("location", ["../outside", "{folder}/outside", "link"])
@pytest.mark.parametrize("in_node", [False, True])
def test_nothing_outside_the_folder_is_read(location, in_node, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "outside").write_bytes(bytes(12))
    (folder / "link").symlink_to(tmp_path / "outside")
    tensor = numpy_helper.from_array(np.zeros(3, np.float32), "offset")
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location.format(folder=tmp_path))
    g = Graph()
    if not in_node:
        g.constants.append(tensor)
    model = g.model(g.Add("x", g.Constant(value=tensor) if in_node else "offset"))
    with pytest.raises(ValueError, match="outside the model's folder"):
        bs.load(saved(model, folder))


@pytest.mark.parametrize("operator", ["Flatten", "Softmax", "LogSoftmax"])
@pytest.mark.parametrize("axis", [3, -3, 2**62])
def test_an_axis_past_the_last_is_refused(operator, axis, tmp_path):
    model = build(lambda g: getattr(g, operator)(g.dense("x"), axis=axis), opset=11)
    with pytest.raises(ValueError, match="out of bounds"):
        bs.load(saved(model, tmp_path))
