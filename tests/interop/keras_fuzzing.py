"""Damages Keras files at random. For a long run, from the tests folder: ``python -m interop.keras_fuzzing 600``."""

import copy
import functools
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from interop.fuzzing import NUMBERS, damage_bytes, damage_json, load_or_none, run_for
from interop.keras_files import LAYOUTS, archive, entry, examples, hdf5, saved, single_layers

from backsolve._files import hdf5 as library
from backsolve._files import keras_reader
from backsolve._files.keras_layers import LAYERS, MODELS
from backsolve._files.keras_operations import OPERATIONS


def damage_layer(rng, config):
    """Reaches the layers' settings more often than damage to the whole does."""
    layer = rng.choice(config["config"]["layers"])
    match rng.randrange(4):
        case 0:
            layer["class_name"] = rng.choice([*LAYERS, *MODELS])
        case 1:
            layer |= {"class_name": rng.choice(list(OPERATIONS)), "module": "keras.src.ops", "config": {}}
        case 2:
            value = rng.choice([rng.choice(NUMBERS), rng.choices(NUMBERS, k=rng.randrange(4))])
            layer["config"][rng.choice(list(layer["config"]))] = value
        case 3:
            damage_json(rng, layer)
    return config


def damage_arrays(rng, file):
    file.visit((names := []).append)
    if names:
        del file[name := rng.choice(names)]
        if rng.random() < 0.8:
            shape = rng.choices([0, 1, 2, 4, 4], k=rng.randrange(4))
            file[name] = np.full(shape, rng.choice([1, -1.0, 1e300, np.nan, b"a", 1j]))


def keras_outcomes(rng, folder, share_of_bytes=0.02):
    """Damaged HDF5 is read in another process, as it is for users. Sound HDF5 is read in this one, which is quicker."""
    path = Path(folder) / "fuzzed.keras"
    models = [model for model, _ in (*examples().values(), *examples().values(), *single_layers().values())]
    weights = [hdf5(model, 3, "zip") for model in models]
    read_here = functools.lru_cache(256)(library.read_contents)
    while True:
        k, (release, layout) = rng.randrange(len(models)), rng.choice(LAYOUTS)
        config, kind = entry(copy.deepcopy(models[k]), release, "zip"), rng.random()
        if kind < share_of_bytes:
            data = damage_bytes(rng, weights[k] if layout == "zip" else saved(models[k], release, layout))
            net = load_or_none(path, archive(config, release, data) if layout == "zip" else data)
            yield "loaded with damaged HDF5" if net else "refused damaged HDF5"
            continue
        if kind < 0.1:
            data = damage_bytes(rng, archive(config, release, weights[k]))
        elif kind < 0.2:
            data = saved(models[k], release, layout, change=functools.partial(damage_arrays, rng))
        elif kind < 0.3:
            data = saved(models[k], release, "h5", edit=functools.partial(damage_layer, rng))
        else:
            data = archive(rng.choice([damage_json, damage_layer, damage_layer])(rng, config), release, weights[k])
        with mock.patch.object(keras_reader, "read_hdf5", read_here):
            net = load_or_none(path, data)
        yield "loaded" if net else "refused"


if __name__ == "__main__":
    run_for(keras_outcomes, float(sys.argv[1]))
