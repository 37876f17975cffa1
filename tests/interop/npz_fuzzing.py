"""Damages .npz files at random. For a long run, from the tests folder: ``python -m interop.npz_fuzzing 600``."""

import io
import json
import sys
import zipfile

import numpy as np
from graphs.expressions import every_kind
from interop.fuzzing import NETWORK, NUMBERS, damage_bytes, damage_json, load_or_none, run_for

import backsolve as bs

TYPES = ["<f8", ">f8", "<f4", "<i4", ">i4", "|u1", "|O", "<U3", "<c16", "|V0", [("a", "<f8")]]
ROWS = np.random.default_rng(0).uniform(*NETWORK.bounds, (12, NETWORK.n_inputs))
GRAPH = bs.from_function(every_kind, NETWORK).with_domain(ROWS, every_kind(ROWS) + 0.1)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def npy_claiming(shape, dtype, data):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"shape": shape, "descr": dtype, "fortran_order": False})
    return stream.getvalue() + data


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, method=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def with_header(members, change):
    header = json.loads(np.load(io.BytesIO(members["header.npy"])).tobytes())
    return members | {"header.npy": npy(np.frombuffer(json.dumps(change(header)).encode(), np.uint8))}


def damage_members(rng, members):
    """Wrong contents under right checksums."""
    name = rng.choice(list(members))
    match rng.randrange(6):
        case 0:
            del members[name]
        case 1:
            members[name] = damage_bytes(rng, members[name])
        case 2:
            members[name] = rng.choice(list(members.values()))
        case 3:
            shape = tuple(rng.choices(NUMBERS, k=rng.randrange(4)))
            members[name] = npy_claiming(shape, rng.choice(TYPES), members[name][128:])
        case 4:
            members[name] = npy(np.load(io.BytesIO(members[name])) * rng.choice([0.0, -1.0, 1e300, np.nan]))
        case 5:
            members = with_header(members, lambda header: damage_json(rng, header))
    return members


def damage_operation(rng, members):
    """A graph that is nearly right: one operand, width, kind or index is changed."""

    def change(header):
        operation = rng.choice(rng.choice([header, header, header["monitor"], header["std"]])["operations"])
        field = rng.choice(["first", "second", "width", "kind", "activation"])
        if field in ("kind", "activation"):
            operation[field] = rng.choice(header["operations"])[field]
        else:
            operation[field] = operation.get(field, 0) + rng.choice([-40, -3, -1, 1, 2, 7, 40, 2**32])
        return header

    if rng.random() < 0.8:
        return with_header(members, change)
    name = rng.choice([name for name in members if "indices" in name])
    indices = np.load(io.BytesIO(members[name]))
    indices[rng.randrange(len(indices))] = rng.choice([-1, rng.randrange(100), 2**31 - 1])
    return members | {name: npy(indices)}


def npz_outcomes(rng, folder):
    path = folder / "fuzzed.npz"
    files = []
    for net in (NETWORK, GRAPH):
        net.save(path)
        members = unzipped(path.read_bytes())
        files.append((net, members, [path.read_bytes(), zipped(members, zipfile.ZIP_DEFLATED)]))
    while True:
        source, members, originals = rng.choice(files)
        if rng.random() < 0.6:
            damage = rng.choice([damage_members, damage_operation]) if source is GRAPH else damage_members
            if net := load_or_none(path, zipped(damage(rng, dict(members)))):
                net.jacobian(np.ones(net.n_inputs))
                net.predict(np.ones(net.n_inputs), return_std=True)
                net.novelty(np.ones(net.n_inputs))
            yield "loaded" if net else "refused"
        elif net := load_or_none(path, damage_bytes(rng, rng.choice(originals))):
            net.save(path)
            assert unzipped(path.read_bytes()) == members, "damage changed the network unnoticed"
            yield "loaded unchanged"
        else:
            yield "refused"


if __name__ == "__main__":
    run_for(npz_outcomes, float(sys.argv[1]))
