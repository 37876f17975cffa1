"""What must hold for any network and any combination of options."""

import numpy as np
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2

import backsolve as bs
from backsolve import Status

ROWS = 6
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**32 - 1)
activations = st.sampled_from(list(reference.ACTIVATIONS))


@st.composite
def networks(draw):
    sizes = draw(st.lists(st.integers(1, 11), min_size=2, max_size=4))
    gain, head = draw(st.sampled_from([0.3, 1, 4])), draw(st.just("identity") | activations)
    net = reference.random_network(sizes, draw(activations), draw(seeds), gain, bounds=(-1, 1), output_activation=head)
    n_rows = draw(st.sampled_from([0, 0, 1, 3, 50]))
    return net.with_domain(np.random.default_rng(n_rows).uniform(-1, 1, (n_rows, sizes[0]))) if n_rows else net


@quick
@given(networks(), seeds, st.sets(st.sampled_from(["fixed", "x0", "ranges", "sigma", "several"])), st.integers(0, 2))
def test_every_verdict_is_true(net, seed, chosen, preference):
    rng = np.random.default_rng(seed)
    p, m = net.layer_sizes[0], net.layer_sizes[-1]
    x, x0, wanted = rng.uniform(-1, 1, (3, ROWS, p))
    lower, upper = x - rng.choice([0, 0.3, 2, np.inf], x.shape), x + rng.choice([0, 0.3, 2, np.inf], x.shape)
    low = reference.predict(net, x) + rng.choice([0, 0, 1e-3, 1], (ROWS, 1)) * rng.normal(size=(ROWS, m))
    low[:, 1:][rng.random((ROWS, m - 1)) < 0.2] = np.nan
    high = low + rng.choice([0, 0.01, np.inf], low.shape) if "ranges" in chosen else low
    noise = 10 ** rng.uniform(-6, -1, low.shape)
    options = {"bounds": (lower.copy(), upper.copy()), "sigma" if "sigma" in chosen else "tol": noise}
    options |= [{}, {"reference": wanted}, {"reference": wanted, "sparse": True}][preference]
    if "fixed" in chosen:
        lower[:, 0] = upper[:, 0] = 2 * x[:, 0]
        options["fixed"] = {0: lower[:, 0]}
    if "x0" in chosen:
        options["x0"] = x0
    result = bs.invert(net, bs.Between(low, high), n_solutions=1 + ("several" in chosen), **options)

    def misses(points):
        y = net.predict(points)
        return np.nan_to_num(y - np.clip(y, low, high))

    best, solved = result.x[:, 0], np.isin(result.status[:, 0], (Status.SOLVED, Status.EXTRAPOLATED))
    assert (result.status[:, 0] != Status.INVALID).all()
    assert np.isfinite(best).all()
    assert not ((result.x < lower[:, None]) | (result.x > upper[:, None])).any()
    if "sigma" in chosen:
        misfit = ((misses(best) / noise) ** 2).sum(1)
        assert_allclose(result.misfit[:, 0], misfit, rtol=1e-9, atol=1e-12)
        free = (lower < best) & (best < upper) & ((best != wanted) | (preference < 2))
        inside = (low + 1e-9 < result.predicted[:, 0]) & (result.predicted[:, 0] < high - 1e-9)
        dof = (~np.isnan(low) & ~inside).sum(1) - np.minimum(free.sum(1), min(net.layer_sizes[:-1]))
        plausible = chi2.sf(misfit, np.maximum(dof, 1)) >= 0.001
        assert plausible[solved].all()
        assert not plausible[result.status[:, 0] == Status.BEST_FIT].any()
    else:
        rounding = 1e-9 * (1 + abs(np.nan_to_num(low)))
        assert (abs(misses(best)) <= np.where(low == high, noise + rounding, 0)).all(1)[solved].all()
        assert solved[(abs(misses(best)) <= np.where(low == high, noise, 0)).all(1)].all()
    if "x0" in chosen and "sigma" in chosen:
        at_start = ((misses(np.clip(x0, lower, upper)) / noise) ** 2).sum(1)
        assert (solved | (result.misfit[:, 0] <= at_start * (1 + 1e-9))).all()


@quick
@given(networks(), seeds, st.integers(1, 20))
def test_the_misfit_is_never_worse_than_at_x0(net, seed, max_iter):
    rng = np.random.default_rng(seed)
    x0 = rng.uniform(-1, 1, (ROWS, net.layer_sizes[0]))
    targets = net.predict(x0) + rng.normal(size=(ROWS, net.layer_sizes[-1])) * 10 ** rng.uniform(-4, 0, (ROWS, 1))
    net = net if net.domain is None else net._replace(domain=None, support=None, bounds=(-1, 1))
    at_start = bs.invert(net, targets, fixed=dict(enumerate(x0.T))).misfit
    result = bs.invert(net, targets, x0=x0, max_iter=max_iter, max_starts=2)
    assert (result.solved | (result.misfit <= at_start * (1 + 1e-9))).all()


@quick
@given(st.integers(1, 6), st.integers(1, 6), seeds, st.sampled_from(["bounds", "domain", "unbounded"]), st.booleans())
def test_units_change_no_verdict(p, m, seed, region, noisy):
    rng = np.random.default_rng(seed)
    plain = reference.random_network((p, 20, m), seed=seed, gain=0.7)
    into, out = 10.0 ** rng.choice([-12, 0, 12], p), 10.0 ** rng.choice([-12, 0, 12], m)
    weights = [plain.weights[0] / into, plain.weights[1] * out[:, None]]
    net = bs.Network(weights, [plain.biases[0], plain.biases[1] * out], bounds=(-into, into))
    x = rng.uniform(-1, 1, (50, p))
    net = net.with_domain(x * into) if region == "domain" else net
    options = {"bounds": (-np.inf, np.inf)} if region == "unbounded" else {}
    targets = plain.predict(x[:ROWS] if region == "domain" else x[:ROWS] / 2)
    targets[-1] = 100
    result = bs.invert(net, targets * out, sigma=1e-5 * out if noisy else None, **options)
    assert_array_equal(result.solved, [True] * (ROWS - 1) + [False])
    assert_allclose(plain.predict(result.x / into)[:-1], targets[:-1], atol=1e-4)


@quick
@given(networks(), seeds, st.sampled_from(["none", "std", "cov"]), st.booleans())
def test_priors_and_covariances_follow_the_textbook(net, seed, kind, fixes):
    rng = np.random.default_rng(seed)
    net = net._replace(domain=None, support=None)  # the textbook knows no domain
    p, m = net.n_inputs, net.n_outputs
    x, mean = rng.uniform(-1, 1, (2, ROWS, p))
    sigma = 10 ** rng.uniform(-2, 0, (ROWS, m))
    targets = reference.predict(net, x) + sigma * rng.normal(size=sigma.shape)
    targets[:, 1:][rng.random((ROWS, m - 1)) < 0.2] = np.nan
    root = rng.normal(size=(p, p + 3))
    cov = root @ root.T / p if kind == "cov" else np.diag(rng.uniform(0.1, 2, p))
    prior = {"none": None, "std": bs.Gaussian(mean, std=np.sqrt(cov.diagonal())), "cov": bs.Gaussian(mean, cov=cov)}
    known = int(fixes and p > 1)
    options = {"fixed": {0: x[:, 0]} if known else None, "x0": x, "bounds": (-1, 1), "covariance": True}
    result = bs.invert(net, targets, sigma=sigma, prior=prior[kind], **options)

    precision = np.linalg.inv(cov) * (kind != "none")

    def cost(points):
        offset = points - mean
        misfit = np.nansum(((reference.predict(net, points) - targets) / sigma) ** 2, 1)
        return misfit + np.einsum("ni,ik,nk->n", offset, precision, offset)

    assert (~result.solved | (cost(result.x) <= cost(x) * (1 + 1e-6) + 1e-6)).all()
    assert not result.covariance[:, :known].any()
    assert_array_equal(result.covariance, result.covariance.mT)
    weighted = (reference.jacobian(net, result.x) * (~np.isnan(targets) / sigma)[..., None])[..., known:]
    information = weighted.mT @ weighted + precision[known:, known:]
    nudged = [reference.jacobian(net, result.x + nudge) for nudge in (-1e-9, 1e-9)]
    smooth = np.isclose(*nudged, rtol=1e-5, atol=0).all((1, 2))  # on a kink either slope is right
    for row in np.flatnonzero(smooth):
        sizes, covariance = np.linalg.eigvalsh(information[row]), result.covariance[row, known:, known:]
        if sizes[0] > 1e-6 * max(sizes[-1], 1):
            assert_allclose(covariance @ information[row], np.eye(p - known), atol=1e-6)
        elif kind == "none" and m < p - known:
            assert covariance.diagonal().max() > 1e10 / max(sizes[-1], 1)
