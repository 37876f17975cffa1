"""PyTorch modules of the kinds that people write. Each takes four inputs."""

from collections import namedtuple

import torch
from torch import nn
from torch.nn import functional as F


class Module(nn.Module):
    """``Module(lambda m, x: m.a(x), a=nn.Linear(4, 2))``; a tensor among the parts becomes a buffer."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            (self.register_buffer if type(part) is torch.Tensor else self.__setattr__)(name, part)

    def forward(self, x):
        return self.function(self, x)


def mlp(activation, *sizes):
    layers = [part for k in range(len(sizes) - 1) for part in (nn.Linear(*sizes[k : k + 2]), activation())]
    return nn.Sequential(*layers[:-1])


class Residual(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.inner = nn.Sequential(*layers)

    def forward(self, x):
        return x + self.inner(x)


def resnet():
    blocks = [Residual(nn.Linear(16, 16), nn.BatchNorm1d(16), nn.ReLU(True), nn.Linear(16, 16)) for _ in range(3)]
    module = nn.Sequential(nn.Linear(4, 16), *blocks, nn.Dropout(0.2), nn.Linear(16, 2))
    module(torch.randn(50, 4))
    return module


def pre_norm():
    blocks = [Residual(nn.LayerNorm(12), mlp(nn.GELU, 12, 24, 12)) for _ in range(2)]
    return nn.Sequential(nn.Linear(4, 12), *blocks, nn.LayerNorm(12), nn.Linear(12, 3))


def swiglu():
    def forward(m, x):
        h = m.first(x)
        gate, value = m.up(h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).chunk(2, dim=-1)
        return m.last(h + F.silu(gate) * value)

    return Module(forward, first=nn.Linear(4, 8), up=nn.Linear(8, 16, bias=False), last=nn.Linear(8, 2))


def highway():
    def forward(m, x):
        h = F.glu(m.first(x))
        carry = m.gate(h).sigmoid()
        return m.last(carry * h + (1 - carry) * torch.tanh(m.inner(h)))

    return Module(forward, first=nn.Linear(4, 16), gate=nn.Linear(8, 8), inner=nn.Linear(8, 8), last=nn.Linear(8, 2))


def siren():
    def forward(m, x):
        return m.last(torch.sin(m.second(torch.sin(3 * m.first(x)))))

    return Module(forward, first=nn.Linear(4, 16), second=nn.Linear(16, 16), last=nn.Linear(16, 2))


def fourier_features():
    def forward(m, x):
        phase = 2 * torch.pi * x @ m.frequencies.to(x)
        return m.net(torch.cat([x, phase.sin(), phase.cos()], dim=1))

    return Module(forward, frequencies=0.1 * torch.randn(4, 6), net=mlp(nn.Mish, 16, 16, 2))


def self_normalising():
    return nn.Sequential(mlp(nn.SELU, 4, 16, 16), nn.AlphaDropout(0.1), nn.ELU(0.5), nn.Linear(16, 2))


def assorted_activations():
    slopes = nn.PReLU(12)
    nn.init.uniform_(slopes.weight, 0.1, 0.5)
    activations = [nn.GELU("tanh"), nn.Hardswish(), slopes, nn.Softsign(), nn.LogSigmoid(), nn.Softplus(2)]
    return nn.Sequential(nn.Linear(4, 12), *(Residual(f, nn.Linear(12, 12)) for f in activations), nn.Linear(12, 2))


def clamped():
    def forward(m, x):
        y = m.net(torch.clamp(x, -3, 3))
        return torch.maximum(y, m.floor).clamp(max=5) + 0.1 * F.hardtanh(y)

    return Module(forward, net=mlp(nn.ReLU6, 4, 24, 2), floor=torch.tensor([-0.2, -0.4]))


def two_branches():
    def forward(m, x):
        return m.head(torch.cat((m.shape(x[:, :3]), m.flow(x[..., 3:]), x[:, [0, 2]] * x[:, 1::2]), -1))

    return Module(forward, shape=mlp(nn.Tanh, 3, 8, 4), flow=mlp(nn.SiLU, 1, 8, 4), head=mlp(nn.Tanh, 10, 12, 2))


def mean_and_scale():
    def forward(m, x):
        h = m.trunk(x).tanh()
        return m.mean(h), F.softplus(m.scale(h)).squeeze(-1) + 1e-3

    return Module(forward, trunk=mlp(nn.LeakyReLU, 4, 16, 16), mean=nn.Linear(16, 2), scale=nn.Linear(16, 1))


def named_heads():
    def forward(m, x):
        h = m.trunk(x)
        return {"lift": m.lift(h)[:, 0], "drag": torch.exp(m.drag(h))}

    return Module(forward, trunk=mlp(nn.CELU, 4, 16, 8), lift=mlp(nn.Tanh, 8, 8, 1), drag=mlp(nn.Tanh, 8, 8, 1))


Moments = namedtuple("Moments", ["mean", "std"])


def ensemble():
    def forward(m, x):
        each = torch.stack([member(x) for member in m.members])
        return Moments(each.mean(0), each.std(0))

    return Module(forward, members=nn.ModuleList(mlp(nn.Tanh, 4, 8, 1) for _ in range(5)))


def batched_ensemble():
    def forward(m, x):
        h = torch.baddbmm(m.b, x.unsqueeze(0).expand(3, -1, -1), m.w).tanh()
        return torch.einsum("enh,eho->no", h, m.v) / 3

    w, b, v = (nn.Parameter(torch.randn(shape) / 2) for shape in ((3, 4, 8), (3, 1, 8), (3, 8, 2)))
    return Module(forward, w=w, b=b, v=v)


def logarithmic():
    def forward(m, x):
        return 10 ** (m.net((torch.log10(x) - m.mean.type_as(x)) / m.std) * 2 + 1)

    return Module(forward, net=mlp(nn.SiLU, 4, 16, 3), mean=torch.randn(4) / 4, std=torch.rand(4) + 0.2)


def mixture_of_experts():
    def forward(m, x):
        shares = m.router(x).softmax(-1)
        return (torch.stack([expert(x) for expert in m.experts], dim=1) * shares[..., None]).sum(1)

    return Module(forward, router=nn.Linear(4, 3), experts=nn.ModuleList(mlp(nn.GELU, 4, 8, 2) for _ in range(3)))


def physics_informed():
    def forward(m, x):
        a, b, c, d = x.unbind(1)
        features = torch.stack([a / b, torch.sqrt(c * d), torch.atan2(a, c), b**1.5, torch.log1p(d)], dim=1)
        y = m.net(features)
        out = torch.zeros(x.shape[0], 2, dtype=x.dtype)
        out[:, 0] = y[:, 0] * a + torch.where(b > 1, b - 1, 0.5 * (b - 1))
        out[:, 1] += y[:, 1].abs() + c
        return out

    return Module(forward, net=mlp(nn.Tanh, 5, 12, 2))


def deep_operator():
    def forward(m, x):
        return torch.einsum("nk,tk->nt", m.branch(x), m.trunk(m.times)) + m.bias

    parts = {"branch": mlp(nn.Tanh, 4, 16, 6), "trunk": mlp(nn.Tanh, 1, 16, 6), "bias": nn.Parameter(torch.ones(1))}
    return Module(forward, times=torch.linspace(-3, 3, 3)[:, None], **parts)


def radial_basis():
    def forward(m, x):
        return m.last(torch.exp(-((x[:, None, :] - m.centres) ** 2).sum(-1) / 4))

    return Module(forward, centres=nn.Parameter(2 * torch.rand(12, 4)), last=nn.Linear(12, 2))


def grouped():
    def forward(m, x):
        h = m.norm(m.first(x)).view(-1, 6, 2).max(dim=2).values
        return m.last(torch.cat([F.normalize(h, dim=1), x], 1).cumsum(1))

    return Module(forward, first=nn.Linear(4, 12), norm=nn.GroupNorm(2, 12), last=nn.Linear(10, 2))


def attention():
    encoder = nn.TransformerEncoderLayer(4, 2, 8, activation="gelu", batch_first=True)

    def forward(m, x):
        return m.last(m.encoder(x.unsqueeze(-1) * m.tokens + m.places).mean(1))

    return Module(forward, tokens=torch.randn(4, 4), places=torch.randn(4, 4), encoder=encoder, last=nn.Linear(4, 1))


def convolutional_decoder():
    decoder = nn.Sequential(nn.Conv1d(2, 3, 3, padding=1), nn.SiLU(), nn.AvgPool1d(2), nn.Conv1d(3, 1, 3))
    return nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Unflatten(1, (2, 8)), decoder, nn.Flatten())


MODULES = {
    make.__name__: make
    for make in (
        resnet, pre_norm, swiglu, highway, siren, fourier_features, self_normalising, assorted_activations, clamped,
        two_branches, mean_and_scale, named_heads, ensemble, batched_ensemble, logarithmic, mixture_of_experts,
        physics_informed, deep_operator, radial_basis, grouped, attention, convolutional_decoder,
    )
}  # fmt: skip
