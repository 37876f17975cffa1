import numpy as np
import pytest

import backsolve as bs

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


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


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (nn.LayerNorm(3), "LayerNorm '1'"),
        (nn.Softmax(1), "Softmax '1'"),
        (nn.Conv1d(1, 1, 1), "Conv1d '1'"),
        (nn.ReLU6(), "ReLU6 '1'"),
        (nn.ELU(0.5), "ELU.*alpha"),
        (nn.CELU(-0.5), "CELU.*alpha"),
        (nn.GELU("tanh"), "GELU.*tanh approximation"),
        (nn.Softplus(threshold=1), "Softplus.*threshold"),
        (nn.BatchNorm1d(3, track_running_stats=False), "BatchNorm1d.*each batch"),
        (lambda x: x + x.tanh(), "add in Step '1'.*skip connection"),
        (lambda x: x * x, "mul in Step"),
        (lambda x: 1 / x, "div in Step"),
        (lambda x: x if x[0, 0] > 0 else -x, "getitem"),
        (lambda x: x.to(torch.int64).float(), "int64"),
        (lambda x: F.dropout(x, 0.5), "random"),
        (lambda x: x + torch.randn(3), "something else on each call"),
        (lambda x: torch.zeros(1, 3), "computed from its input"),
    ],
)
def test_anything_else_is_refused_by_name(step, message):
    with pytest.raises(ValueError, match=message):
        bs.from_torch(around(step))


def test_refusal_names_the_step_when_layers_are_declared_out_of_order():
    module = Step(lambda x: module.last(module.first(x).exp()))
    module.last, module.first = nn.Linear(5, 1), nn.Linear(3, 5)
    with pytest.raises(ValueError, match="exp in Step is not supported"):
        bs.from_torch(module)


def test_state_dict_is_not_a_module():
    with pytest.raises(TypeError, match=r"OrderedDict; expected a torch\.nn\.Module"):
        bs.from_torch(nn.Linear(1, 1).state_dict())


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*deprecated")
def test_what_cannot_be_followed_is_never_taken_for_nothing():
    @torch.jit.script
    def squash(x):
        return x.tanh_()

    with pytest.raises(ValueError, match="could not be followed"):
        bs.from_torch(around(lambda x: squash(x)))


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
