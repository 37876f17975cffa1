import random
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from interop.matlab_files import FORMS, generate, literal
from interop.matlab_fuzzing import matlab_outcomes

import backsolve as bs

X = np.random.default_rng(1).normal(size=(30, 4))


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "network.m").write_bytes(text.encode())
        return bs.load(tmp_path / "network.m")

    return load


@pytest.mark.parametrize("form", FORMS)
def test_form_matches_numpy(load, form):
    text, evaluate = generate(**FORMS[form])
    x = np.random.default_rng(1).normal(size=(30, sum(FORMS[form].get("widths", [4]))))
    np.testing.assert_allclose(load(text).predict(x), evaluate(x), rtol=1e-10, atol=1e-12)


def test_plain_network_is_a_chain_that_inverts(load):
    assert load(generate(**FORMS["deep"])[0]).activations[:3] == ("tanh", "logistic", "relu")
    net = load(generate(**FORMS["constants"])[0])
    y = net.predict([0, *np.mean(np.array(net.bounds)[:, 1:3], axis=0), 0])
    np.testing.assert_allclose(net.predict(bs.invert(net, y).x), y, atol=1e-5)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" + ", " + ... and\n\t").replace(";-", ";\n-"),
        lambda text: text.replace("\nend\n", "\n"),
        lambda text: text.replace("\nQ =", "\n%{\nb1 = 0;\n%{\n%}\nb2 = 0;\n%}\nQ ="),
        lambda text: "\n".join(line.partition("%")[0] for line in text.split("\n")),
        lambda text: text.replace("4xQ", "9xQ"),
    ],
)
def test_layout_and_comments_do_not_matter(load, resave):
    text, evaluate = generate()
    np.testing.assert_allclose(load(resave(text)).predict(X), evaluate(X), rtol=1e-10)


def test_bounds_are_what_mapminmax_takes_to_its_range(load):
    text = "function y = f(x)\nx1_step1.xoffset = [10;-3];\nx1_step1.gain = [0.1;4];\nx1_step1.ymin = -1;\n"
    text += "IW1_1 = [1 2];\ny = IW1_1*mapminmax_apply(x,x1_step1);\nend\n" + generate()[0].split("\nend\n", 1)[1]
    np.testing.assert_array_equal(load(text).bounds, [[10, -3], [30, -2.5]])
    assert load(text.replace("ymin = -1", "ymin = 0")).bounds is None
    assert load(text.replace("(x,x1_step1)", "(2*x,x1_step1)")).bounds is None
    assert load(generate(**FORMS["principal"])[0]).bounds is None
    assert np.isfinite(load(generate(**FORMS["old"])[0]).bounds).tolist() == [[False, True, True, False]] * 2


def test_radial_basis_network(load):
    centres = np.random.default_rng(0).normal(size=(3, 4))
    text = f"""function y = f(x)
        IW1_1 = {literal(centres)};
        y = [1 2 3]*exp(-dist_apply(IW1_1,x).^2);
        function z = dist_apply(w,p)
        z = zeros(size(w,1),size(p,2));
        for i=1:size(w,1), z(i,:) = sum(bsxfun(@minus,w(i,:)',p).^2,1); end
        z = sqrt(z);"""
    expected = np.exp(-np.square(X[:, None] - centres).sum(axis=2)) @ [[1], [2], [3]]
    np.testing.assert_allclose(load(text).predict(X), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("edit", "effect"),
    [
        ("y1 = 10.^temp;", lambda y: 10**y),
        ("y1 = -temp.^2/2^-1^2;", lambda y: -4 * y**2),
        ("y1 = temp(2:-1:1,:);", lambda y: y[:, ::-1]),
        ("y1 = [1 -2]*temp + [1 - 2];", lambda y: y @ [[1], [-2]] - 1),
        ("k = 2; y1 = [k -k]*temp + [k - 1];", lambda y: y @ [[2], [-2]] + 1),
        ("y1 = temp; y1(y1 < 0) = 0;", lambda y: y.clip(0)),
    ],
)
def test_edited_arithmetic_is_followed(load, edit, effect):
    text, evaluate = generate()
    np.testing.assert_allclose(load(text.replace("y1 = temp;", edit)).predict(X), effect(evaluate(X)), rtol=1e-9)


def test_helper_is_not_trusted_for_its_name(load):
    text, evaluate = generate(("logsig", "purelin"))
    np.testing.assert_allclose(load(text.replace("logsig", "tansig")).predict(X), evaluate(X), rtol=1e-10)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("y1 = temp; disp(y1)", r"line \d+ has 'disp'"),
        ("y1 = temp; s = eval('1');", r"line \d+: eval is not defined"),
        ("y1 = temp; return", "'return'"),
        ("y1 = temp + rand(2,Q);", "rand"),
        ("y1 = temp - sum(temp,2);", "mixes different rows"),
        ("y1 = temp / Q;", "could not be followed"),
        ("y1 = temp; if temp(1) > 0, y1 = -temp; end", "control flow"),
        ("y1 = temp + [1 2;3];", "differ in length"),
        ("y1 = temp(3,:);", "subscript"),
        ("y2 = temp;", "does not set its result y1"),
        ("y1 = zeros(1e6,1e6);", "more numbers"),
        ("y1 = repmat(b1,1e9,1);", "more numbers"),
        ("for i=1:1e5, for j=1:1e5, end, end", "more steps"),
        ("y1 = network(x1);", "network calls itself"),
        ("tapdelay1 = reshape(xd1(:,mod(xdts-[1 2]-1,3)+1),2,1);", r"tapped delays \(1 2 on input 1\)"),
        ("tapdelay1 = cat(1,Ad2{mod(adts-1-1,2)+1});", r"tapped delays \(1 on layer 2\)"),
    ],
)
def test_anything_else_is_refused_by_name(load, edit, cause):
    with pytest.raises(ValueError, match=cause):
        load(generate()[0].replace("y1 = temp;", edit))


@pytest.mark.parametrize("text", ["", "x = 1;", "function y = f(x)\ny = x;\nend"])
def test_other_files_are_refused(load, text):
    with pytest.raises(ValueError, match="genFunction"):
        load(text)


def test_damaged_file_is_refused_by_name_or_read(tmp_path):
    counts = Counter(islice(matlab_outcomes(random.Random(0), tmp_path), 300))
    assert counts["refused"] > 100
    assert counts["loaded unchanged"] > 10
