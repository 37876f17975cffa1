"""Writes networks in the forms of MATLAB's genFunction, each with its own evaluation in NumPy (samples in columns)."""

import numpy as np
from scipy import special

SOFTMAX = "top = max(n,[],1);\ne = exp(bsxfun(@minus,n,top));\ns = sum(e,1);\ns(s == 0) = 1;\na = bsxfun(@rdivide,e,s);"
COMPET = """if isempty(n)
  a = n;
else
  [S,Q] = size(n);
  a = zeros(S,Q,'like',n);
  [~,best] = max(n,[],1);
  a(best + S*(0:(Q-1))) = 1;
  a(:,any(isnan(n),1)) = NaN;
end"""
TRANSFERS = {
    "tansig": ("a = 2 ./ (1 + exp(-2*n)) - 1;", np.tanh),
    "logsig": ("a = 1 ./ (1 + exp(-n));", special.expit),
    "poslin": ("a = max(0,n);\na(isnan(n)) = nan;", lambda n: n.clip(0)),
    "satlin": ("a = max(0,min(1,n));\na(isnan(n)) = nan;", lambda n: n.clip(0, 1)),
    "satlins": ("a = max(-1,min(1,n));", lambda n: n.clip(-1, 1)),
    "hardlim": ("a = double(n >= 0);", lambda n: 1.0 * (n >= 0)),
    "hardlims": ("a = 2.*(n >= 0)-1;", lambda n: np.where(n >= 0, 1.0, -1.0)),
    "radbas": ("a = exp(-(n.*n));", lambda n: np.exp(-(n**2))),
    "radbasn": (
        "m = min(abs(n),[],1);\ne = exp(bsxfun(@minus,m.^2,n.^2));\ns = sum(e,1);\na = e ./ s;\na(:,s==0) = 0;",
        lambda n: special.softmax(-(n**2), 0),
    ),
    "tribas": ("a = max(0,1-abs(n));", lambda n: (1 - abs(n)).clip(0)),
    "elliotsig": ("a = n ./ (1 + abs(n));", lambda n: n / (1 + abs(n))),
    "elliot2sig": ("a = sign(n).*n.^2 ./ (1 + n.^2);", lambda n: n * abs(n) / (1 + n**2)),
    "netinv": ("a = 1./n;", lambda n: 1 / n),
    "softmax": (
        f"if isa(n,'gpuArray')\na = arrayfun(@onGpu,n);\nelse\n{SOFTMAX}\nend",
        lambda n: special.softmax(n, 0),
    ),
    "compet": (COMPET, lambda n: np.eye(len(n))[:, n.argmax(0)]),
}
FORWARD = "y = bsxfun(@plus,bsxfun(@times,bsxfun(@minus,x,settings.xoffset),settings.gain),settings.{});"
BACKWARD = "x = bsxfun(@plus,bsxfun(@rdivide,bsxfun(@minus,y,settings.{}),settings.gain),settings.xoffset);"
PROCESSES = {
    "mapminmax_apply": FORWARD.format("ymin"),
    "mapminmax_reverse": BACKWARD.format("ymin"),
    "mapstd_apply": FORWARD.format("ymean"),
    "mapstd_reverse": BACKWARD.format("ymean"),
    "processpca_apply": "y = settings.transform * x;",
    "processpca_reverse": "x = settings.inverseTransform * y;",
    "removeconstantrows_apply": "y = x(settings.keep,:);",
    "removeconstantrows_reverse": "Q = size(y,2);\nx = nan(settings.xrows,Q,'like',y);\nx(settings.keep,:) = y;\n"
    "x(settings.remove,:) = repmat(settings.constants,1,Q);",
}


def literal(values):
    values = np.atleast_2d(values)
    text = ";".join(" ".join(f"{value:.17g}" for value in row) for row in values)
    return text if values.size == 1 else f"[{text}]"


def process(rng, name, width):
    """Its settings, its function, and the width that it gives."""
    match name.split("_"):
        case [("mapminmax" | "mapstd") as kind, direction]:
            gain, offset = rng.uniform(0.5, 2, (width, 1)), rng.normal(size=(width, 1))
            key, level = ("ymin", -1) if kind == "mapminmax" else ("ymean", 0)
            settings = {"gain": gain, "xoffset": offset, key: level}
            if direction == "apply":
                return settings, lambda x: (x - offset) * gain + level, width
            return settings, lambda y: (y - level) / gain + offset, width
        case ["processpca", direction]:
            matrix = rng.normal(size=(2, width))
            return {"transform" if direction == "apply" else "inverseTransform": matrix}, lambda x: matrix @ x, 2
        case [_, "apply"]:
            return {"keep": np.arange(2, width)}, lambda x: x[1:-1], width - 2
    settings = {"xrows": width + 1, "keep": np.arange(width) + 2, "remove": 1, "constants": 7.5}
    return settings, lambda y: np.insert(y, 0, 7.5, axis=0), width + 1


def generate(
    transfers=("tansig", "purelin"),
    before=("mapminmax",),
    after=("mapminmax",),
    widths=(4,),
    *,
    cells=False,
    rows=False,
    old=False,
    cascade=False,
    seed=0,
):
    """The text, and its function from (n, p) to (n, m)."""
    rng = np.random.default_rng(seed)
    constants, steps, helpers, actions = [], [], {}, []

    def processed(names, prefix, value, target, width):
        for k, name in names:
            settings, function, width = process(rng, name, width)
            step, body = f"{prefix}_step{k}", PROCESSES[name]
            constants.extend(f"{step}{'_' if old else '.'}{key} = {literal(v)};" for key, v in settings.items())
            given, taken = (
                ",".join(f"{stem}_{key}" for key in settings) if old else stem for stem in (step, "settings")
            )
            signature = f"y = {name}(x,{taken})" if "apply" in name else f"x = {name}(y,{taken})"
            helpers[name] = f"function {signature}\n{body.replace('settings.', 'settings_') if old else body}\nend"
            steps.append(f"{target} = {name}({value},{given});")
            actions.append((target, lambda v, function=function, value=value: function(v[value])))
            value = target
        return value, width

    inputs = [f"X{{{i},ts}}" if cells else f"x{i}" for i in range(1, len(widths) + 1)]
    sources = []
    for i, (name, width) in enumerate(zip(inputs, widths, strict=True), 1):
        steps += [f"{name} = {name}';"] * rows
        names = [(k, f"{kind}_apply") for k, kind in enumerate(before, 1)]
        sources.append((f"IW{{}}_{i}", *processed(names, f"x{i}", name, f"xp{i}", width)))
    for k, transfer in enumerate(transfers, 1):
        width = 5 if k < len(transfers) else 2
        biases = rng.normal(size=(width, 1))
        terms = [(stem.format(k), rng.normal(size=(width, size)), value) for stem, value, size in sources]
        constants += [f"b{k} = {literal(biases)};", *(f"{name} = {literal(weights)};" for name, weights, _ in terms)]
        total = " + ".join([f"repmat(b{k},1,Q)", *(f"{name}*{value}" for name, _, value in terms)])
        body, function = TRANSFERS.get(transfer, (None, np.positive))
        if body:
            helpers[transfer] = f"function a = {transfer}_apply({'n' if old else 'n,~'})\n{body}\nend"
        steps.append(f"a{k} = {transfer}_apply({total});" if body else f"a{k} = {total};")
        actions.append((f"a{k}", lambda v, f=function, b=biases, t=terms: f(b + sum(w @ v[a] for _, w, a in t))))
        sources = [*(sources if cascade else []), (f"LW{{}}_{k}", f"a{k}", width)]
    names = [(k, f"{kind}_reverse") for k, kind in enumerate(after, 1)][::-1]
    result, _ = processed(names, "y1", sources[-1][1], "temp", 2)
    steps.append(f"{'Y{1,ts}' if cells else 'y1'} = {result}{chr(39) * rows};")

    axis = 1 if rows else 2
    if cells:
        head = "function [Y,Xf,Af] = network(X,~,~)"
        opening = ["isCellX = iscell(X);", "if ~isCellX, X = {X}; end;", "TS = size(X,2); % timesteps"]
        opening += ["if ~isempty(X)", f"Q = size(X{{1}},{axis});", "else", "Q = 0;", "end", "Y = cell(1,TS);"]
        closing = ["Xf = cell(1,0);", "Af = cell(2,0);", "if ~isCellX", "Y = cell2mat(Y);", "end"]
        steps = [*opening, "for ts=1:TS", *steps, "end", *closing]
    else:
        head, steps = f"function [y1] = network({','.join(inputs)})", [f"Q = size(x1,{axis}); % samples", *steps]
    notes = [f"%   x = {f'Qx{p}' if rows else f'{p}xQ'} matrix, input #{i}" for i, p in enumerate(widths, 1)]

    def evaluate(x):
        values = dict(zip(inputs, np.split(x.T, np.cumsum(widths)[:-1]), strict=True))
        for target, action in actions:
            values[target] = action(values)
        return values[result].T

    return "\n".join([head, *notes, "", *constants, "", *steps, "end", "", *helpers.values(), ""]), evaluate


FORMS = {
    "matrix": {},
    "rows": {"rows": True},
    "square": {"rows": True, "widths": (2,)},
    "one input": {"widths": (1,), "cells": True, "rows": True},
    "cells": {"cells": True},
    "old": {"old": True, "cells": True, "before": ("removeconstantrows", "mapminmax")},
    "deep": {"transfers": ("tansig", "logsig", "poslin", "tansig")},
    "bare": {"before": (), "after": (), "rows": True},
    "standardised": {"before": ("mapstd", "processpca"), "after": ("mapstd", "processpca")},
    "principal": {"before": ("processpca", "mapminmax")},
    "constants": {"before": ("removeconstantrows", "mapminmax"), "after": ("removeconstantrows", "mapminmax")},
    "cascade": {"transfers": ("tansig", "tansig", "purelin"), "cascade": True},
    "two inputs": {"widths": (3, 2)},
    "two cells": {"widths": (3, 2), "cells": True, "rows": True},
    **{name: {"transfers": (name, "purelin")} for name in TRANSFERS},
}
