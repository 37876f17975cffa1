import random
from collections import Counter
from itertools import islice

import pytest
from interop.fuzzing import onnx_outcomes
from interop.npz_fuzzing import npz_outcomes


@pytest.mark.parametrize(
    ("outcomes", "verified"), [(npz_outcomes, "loaded unchanged"), (onnx_outcomes, "loaded and matched onnxruntime")]
)
def test_damaged_file_is_refused_by_name_or_read_rightly(outcomes, verified, tmp_path):
    counts = Counter(islice(outcomes(random.Random(0), tmp_path), 1000))
    assert counts["refused"] > 300
    assert counts[verified] > 10
