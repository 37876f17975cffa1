"""Damages .m files at random. For a long run, from the tests folder: ``python -m interop.matlab_fuzzing 600``."""

import re
import sys

import numpy as np
from interop.fuzzing import NUMBERS, damage_bytes, load_or_none, run_for
from interop.matlab_files import FORMS, generate

WORDS = [*map(str, NUMBERS), *"':~()[];,%@*/^", "1e999", "NaN", "[]", "{}", "...", ".^", "1:1e9"]
WORDS += ["end", "if", "for", "function"]


def damage_words(rng, text):
    words = re.findall(r"[A-Za-z]\w*|[\d.]+|.", text, re.DOTALL)
    at = rng.randrange(len(words))
    alike = [word for word in words if word[0].isalpha() == words[at][0].isalpha()]
    words[at] = rng.choice([rng.choice(WORDS), rng.choice(alike), rng.choice(alike), words[at] + rng.choice(WORDS), ""])
    return "".join(words)


def damage_lines(rng, text):
    lines = text.split("\n")
    line = lines.pop(rng.randrange(len(lines))) if rng.random() < 0.5 else rng.choice(lines)
    if rng.random() < 0.7:
        lines.insert(rng.randrange(len(lines)), line)
    return "\n".join(lines)


def matlab_outcomes(rng, folder):
    path = folder / "fuzzed.m"
    files = [generate(**form) for form in FORMS.values()]
    while True:
        text, evaluate = rng.choice(files)
        if rng.random() < 0.1:  # nothing that a comment says matters
            lines = text.encode().split(b"\n")
            lines[rng.randrange(len(lines))] += b" % " + re.sub(b"[\r\n]", b"", rng.randbytes(20))
            net = load_or_none(path, b"\n".join(lines))
            x = np.random.default_rng(0).normal(size=(5, net.n_inputs))
            np.testing.assert_allclose(net.predict(x), evaluate(x), rtol=1e-9, atol=1e-9)
            yield "loaded unchanged"
            continue
        for _ in range(rng.choice([1, 1, 2, 3])):
            text = rng.choice([damage_words, damage_words, damage_lines])(rng, text)
        data = damage_bytes(rng, text.encode()) if rng.random() < 0.15 else text.encode()
        yield "loaded" if load_or_none(path, data) else "refused"


if __name__ == "__main__":
    run_for(matlab_outcomes, float(sys.argv[1]))
