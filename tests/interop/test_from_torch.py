import random

import numpy as np
import pytest

import backsolve as bs

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def around(step):
    return nn.Sequential(nn.Linear(3, 3), step if isinstance(step, nn.Module) else Step(step), nn.Linear(3, 2))


def assert_same_function(module):
    net = bs.from_torch(module.double())
    rows = 2 * torch.randn(20, net.layer_sizes[0], dtype=torch.float64)
    expected = module.eval()(rows).detach().reshape(20, -1)
    np.testing.assert_allclose(net.predict(rows.numpy()), expected, rtol=1e-10, atol=1e-12)
    return net


def change_through_a_view(x):
    x.view(-1).mul_(2).tanh_()
    return x


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (nn.Tanh(), "tanh"),
        (nn.Sigmoid(), "logistic"),
        (nn.ReLU(inplace=True), "relu"),
        (nn.LeakyReLU(), "leaky_relu"),
        (nn.LeakyReLU(0.2), "leaky_relu:0.2"),
        (nn.PReLU(), "leaky_relu:0.25"),
        (nn.ELU(), "elu"),
        (nn.ELU(inplace=True), "elu"),
        (nn.CELU(0.5), "elu"),
        (nn.Softplus(), "softplus"),
        (nn.Softplus(beta=0.5), "softplus"),
        (nn.SiLU(), "silu"),
        (nn.GELU(), "gelu"),
        (lambda x: x * torch.sigmoid(1.7 * x), "silu"),
        (lambda x: 1 - F.relu(-x / 2 - 1), "relu"),
        (lambda x: torch.ones(3) - x.tanh() @ torch.arange(9.0).reshape(3, 3).to(x.dtype), "tanh"),
        (lambda x: x.relu().sub_(1).div_(2).add(torch.ones(3), alpha=2), "relu"),
        (change_through_a_view, "tanh"),
    ],
)
def test_activation(step, name):
    assert assert_same_function(around(step)).activations == (name, "identity")


def test_batch_norm_and_dropout_are_taken_in_evaluation_mode_and_left_as_they_were():
    inner = nn.Sequential(nn.Linear(3, 4, bias=False), nn.BatchNorm1d(4), nn.ReLU(), nn.BatchNorm1d(4, affine=False))
    module = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(3), inner, nn.Dropout(), nn.Identity(), nn.Linear(4, 2))
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    module(5 + 3 * torch.randn(50, 3))
    inner[1].eval()
    before = [part.training for part in module.modules()], module[1].running_mean.tolist()
    bs.from_torch(module)
    assert ([part.training for part in module.modules()], module[1].running_mean.tolist()) == before
    assert assert_same_function(module).layer_sizes == (3, 4, 2)


def test_own_forward_with_scaling_hooks_and_layers_declared_out_of_order():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.last, self.first = nn.Linear(5, 1), nn.utils.parametrizations.weight_norm(nn.Linear(3, 5))
            self.register_buffer("mean", torch.randn(3))
            self.first.register_forward_hook(lambda module, inputs, output: 2 * output)

        def forward(self, x):
            hidden = torch.tanh(self.first((x.view(x.shape[0], -1) - self.mean) / self.mean.exp()))
            return (100 * torch.sigmoid(self.last(hidden)) + 7).squeeze(-1)

    assert assert_same_function(Model()).activations == ("tanh", "logistic", "identity")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_weights_of_lower_precision_come_exactly(dtype):
    layer = nn.Linear(3, 2, dtype=dtype)
    assert bs.from_torch(layer).weights[0].tolist() == layer.weight.tolist()


def on_channels(layer):
    return nn.Sequential(nn.Linear(3, 12), nn.Unflatten(1, (2, 6)), layer, nn.Flatten())


def assigned(x):
    y = x.new_empty(len(x), 4)
    y[:, [0, 3]], y[:, 1:3] = x[:, :2].exp(), 2
    y[:, 1].mul_(x[:, 2])
    y[y < 0] = 0.5
    return y


def guarded(x):
    assert torch.isfinite(x).all()
    x.argmax(), torch.randn_like(x)  # neither reaches the output
    return x.sin()


STEPS = [
    *(nn.Hardshrink(), nn.Hardsigmoid(), nn.RReLU(), nn.Softshrink(), nn.Tanhshrink(), nn.Threshold(0.1, 2)),
    *(nn.CELU(-0.5), nn.Softplus(threshold=1), nn.Softmin(1), nn.LogSoftmax(1), nn.RMSNorm(3, 1e-6), nn.GRUCell(3, 2)),
    on_channels(nn.InstanceNorm1d(2, affine=True)),
    on_channels(nn.Conv1d(2, 4, 3, stride=2, padding=1, groups=2, padding_mode="reflect")),
    on_channels(nn.ConvTranspose1d(2, 4, 3, stride=2, padding=1, output_padding=1, groups=2)),
    on_channels(nn.MaxPool1d(3, 2, 1)),
    on_channels(nn.AvgPool1d(3, 2, 1, count_include_pad=False)),
    on_channels(nn.Upsample(scale_factor=2, mode="linear")),
    assigned,
    guarded,
    lambda x: F.bilinear(x, x.tanh(), torch.arange(18.0).to(x).view(2, 3, 3)),
    lambda x: torch.cdist(x, torch.eye(3).to(x)) + x.norm(1, dim=1, keepdim=True) + x.logsumexp(1, keepdim=True),
    lambda x: torch.cat([x.roll(1, 1), x.flip(1), x.repeat(1, 2), x.diff(), F.pad(x, (1, -1), value=2.0)], 1),
    lambda x: torch.stack(torch.var_mean(x, 1) + torch.std_mean(x, 1, correction=0), 1),
    lambda x: ((x > 0) & (x < 1)) * 2 + x.masked_fill(x > 1, 3) + x % 2 + x.div(0.3, rounding_mode="floor"),
    lambda x: x.gather(1, torch.tensor([[2, 0]]).expand(len(x), 2)) * x.index_select(1, torch.tensor([1, 1])),
    lambda x: x.scatter(1, torch.tensor([[2, 0]]).expand(len(x), 2), x.cos()),
]


@pytest.mark.parametrize("step", STEPS)
def test_other_step(step):
    assert_same_function(nn.Sequential(nn.Linear(3, 3), step if isinstance(step, nn.Module) else Step(step)))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x: x.sort().values, "sort in Step '1' is not supported"),
        (lambda x: x.lgamma(), "lgamma in Step '1'"),
        (lambda x: x + x.max(1, keepdim=True).indices, "max in Step '1'.*positions"),
        (nn.BatchNorm1d(3, track_running_stats=False), "BatchNorm1d.*each batch"),
        (lambda x: x - x.mean(0), "mean in Step '1'.*mixes different rows"),
        (lambda x: x / len(x), "could not be followed"),
        (lambda x: x if x[0, 0] > 0 else -x, "Step '1'.*control flow"),
        (lambda x: torch.from_numpy(np.tanh(x.numpy())), "numpy in Step '1'"),
        (lambda x: x.to(torch.int64).float(), "int64"),
        (lambda x: F.dropout(x, 0.5), "dropout.*random"),
        (lambda x: x + torch.randn(3), "randn.*random"),
        (lambda x: x + random.random(), "something else on each call"),
        (lambda x: torch.zeros(len(x), 3), "computed from its input"),
    ],
)
def test_anything_else_is_refused_by_name(step, message):
    with pytest.raises(ValueError, match=message):
        bs.from_torch(around(step))


def holding(function, *sizes):
    module = Step(lambda x: function(module.layer, x))
    module.layer = nn.Linear(*sizes)
    return module


@pytest.mark.parametrize(
    ("module", "width"),
    [
        (nn.Tanh(), 1),
        (holding(lambda layer, x: layer(x.view(-1, 1)), 1, 3), 1),
        (holding(lambda layer, x: layer(x - torch.ones(70)), 70, 2), 70),
        (holding(lambda layer, x: layer(torch.cat([x, x**2], 1)), 10, 2), 5),
        (holding(lambda layer, x: layer(x[:, :3]) * x[:, -1:], 3, 2), 4),
        (holding(lambda layer, x: layer(x.flatten()), 4, 2), 4),
    ],
)
def test_number_of_inputs_is_found(module, width):
    assert bs.from_torch(module).n_inputs == width


def test_inputs_may_be_given():
    module = Step(lambda x: x.sum(1))
    with pytest.raises(ValueError, match="any number of inputs; say how many with inputs="):
        bs.from_torch(module)
    assert bs.from_torch(module, 3).predict([1, 2, 4]).tolist() == [[7]]
    assert bs.from_torch(module, ["a", "b"]).input_names == ("a", "b")
    with pytest.raises(ValueError, match=r"fails on a tensor of shape \(rows, 2\).*cannot be multiplied"):
        bs.from_torch(nn.Linear(3, 1), 2)


def test_outputs_are_joined_under_their_keys():
    net = bs.from_torch(Step(lambda x: {"pair": torch.stack([x, 2 * x]), "none": None, "last": x[:, 0] + 5}))
    assert net.output_names == ("pair_0", "pair_1", "last")
    assert net.predict([[1], [3]]).tolist() == [[1, 2, 6], [3, 6, 8]]


def test_state_dict_is_not_a_module():
    with pytest.raises(TypeError, match=r"OrderedDict; expected a torch\.nn\.Module"):
        bs.from_torch(nn.Linear(1, 1).state_dict())


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*deprecated")
def test_scripted_function_that_works_in_place():
    @torch.jit.script
    def squash(x):
        return x.tanh_()

    assert assert_same_function(around(lambda x: squash(x))).activations == ("tanh", "identity")


class LowRank(nn.Linear):
    """Adds its low-rank update into its weights for evaluation, and takes it out again for training."""

    def __init__(self, in_place):
        super().__init__(3, 2)
        self.a, self.b = nn.Parameter(torch.randn(2, 1)), nn.Parameter(torch.randn(1, 3))
        self.in_place, self.merged, self.calls = in_place, False, []

    def train(self, mode=True):
        if mode == self.merged:
            update = (-1 if mode else 1) * (self.a @ self.b).detach()
            self.weight.data = self.weight.data.add_(update) if self.in_place else self.weight.data + update
            self.merged = not mode
        return super().train(mode)

    def forward(self, x):
        self.calls.append(len(x))
        return super().forward(x) + (0 if self.merged else x @ (self.a @ self.b).T)


@pytest.mark.parametrize("in_place", [True, False])
def test_module_that_merges_weights_for_evaluation_is_left_as_it_was(in_place):
    module = LowRank(in_place)
    before = module.weight.tolist(), module.weight.data_ptr(), torch.get_rng_state().tolist()
    net = bs.from_torch(module)
    assert (module.weight.tolist(), module.weight.data_ptr(), torch.get_rng_state().tolist()) == before
    assert (module.training, module.merged, module.calls) == (True, False, [])
    np.testing.assert_allclose(net.weights[0], (module.weight + module.a @ module.b).detach(), atol=1e-6)
