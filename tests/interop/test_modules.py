"""Whole modules, by every road: directly, in PyTorch's compiled forms, and through both of its ONNX exporters."""

import numpy as np
import pytest

import backsolve as bs

torch = pytest.importorskip("torch")
torch.set_num_threads(1)

from interop.modules import MODULES  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning")

ROWS = np.random.default_rng(0).uniform(0.5, 2, (200, 4)).astype(np.float32)
EXAMPLE = (torch.from_numpy(ROWS[:5]),)


def made(name):
    torch.manual_seed(0)
    return MODULES[name]().eval()


def outputs_of(module, rows=ROWS):
    result = module(torch.tensor(rows, dtype=torch.float32))
    parts = result.values() if isinstance(result, dict) else result if isinstance(result, tuple) else [result]
    return np.column_stack([part.detach() for part in parts])


def assert_matches(net, module):
    expected = outputs_of(module)
    np.testing.assert_allclose(net.predict(ROWS), expected, atol=1e-5 * abs(expected).max())


def through_onnx(module, folder, **options):
    torch.onnx.export(module, EXAMPLE, folder / "a.onnx", input_names=["x"], verbose=False, **options)
    return bs.load(folder / "a.onnx")


@pytest.mark.parametrize("name", MODULES)
def test_module_imports_and_inverts_its_own_outputs(name):
    module = made(name)
    net, targets = bs.from_torch(module), outputs_of(module)
    assert_matches(net, module)
    result = bs.invert(net, targets, bounds=(0.5, 2))
    assert result.solved.mean() >= 0.99
    reached = outputs_of(module, result.x[result.solved])
    np.testing.assert_allclose(reached, targets[result.solved], atol=1e-5 * abs(targets).max())


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("axes", [None, {"x": {0: "rows"}}], ids=["fixed", "open"])
@pytest.mark.parametrize("name", MODULES)
def test_module_comes_through_the_torchscript_exporter(name, axes, tmp_path):
    module = made(name)
    assert_matches(through_onnx(module, tmp_path, dynamo=False, dynamic_axes=axes), module)


@pytest.mark.parametrize("name", ["assorted_activations", "physics_informed", "attention"])  # it takes a second each
def test_module_comes_through_the_dynamo_exporter(name, tmp_path):
    pytest.importorskip("onnxscript")
    module = made(name)
    assert_matches(through_onnx(module, tmp_path, dynamo=True), module)


FORMS = {
    "compiled": torch.compile,
    "compiled inside": lambda module: torch.nn.Sequential(torch.compile(module)),
    "scripted": torch.jit.script,
    "traced": lambda module: torch.jit.trace(module, EXAMPLE),
    "exported": lambda module: torch.export.export(module, EXAMPLE),
    "exported, as a module": lambda module: torch.export.export(module, EXAMPLE).module(),
}


@pytest.mark.parametrize("form", FORMS)
def test_compiled_form_imports(form):
    module = made("resnet")
    assert_matches(bs.from_torch(FORMS[form](module)), module)


def test_scripted_module_keeps_its_mode():
    module = torch.jit.script(made("resnet").train())
    bs.from_torch(module)
    assert all(part.training for part in module.modules())
