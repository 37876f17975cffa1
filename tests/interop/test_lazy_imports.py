import subprocess
import sys

import pytest

import backsolve as bs


def test_importing_saving_and_loading_need_no_optional_dependency_nor_scipy(tmp_path):
    program = """
import sys, backsolve as bs
bs.Network([[[1.0]]], [[0.0]]).save("a.npz")
bs.load("a.npz").predict([1.0])
print(*sys.modules)
"""
    output = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = set(output.stdout.split())
    assert "numpy" in loaded
    assert not loaded & {
        "scipy",
        "onnx",
        "sklearn",
        "torch",
        "narwhals",
        "pandas",
        "polars",
        "pyarrow",
        "duckdb",
        "matplotlib",
        "dask",
    }


@pytest.mark.parametrize(("extra", "call"), [("sklearn", bs.from_sklearn), ("torch", bs.from_torch), ("onnx", bs.load)])
def test_missing_dependency_names_its_extra(extra, call, monkeypatch, tmp_path):
    for name in list(sys.modules):
        if name.startswith((f"{extra}.", "backsolve._files.onnx")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, extra, None)
    (tmp_path / "a.onnx").touch()
    with pytest.raises(ImportError, match=rf"backsolve\[{extra}\]"):
        call(tmp_path / "a.onnx")
