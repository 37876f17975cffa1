"""Run every asv benchmark once on the installed backsolve, and fail if one breaks or a tracked count gets worse.

No timing is judged. The counts come from seeded problems, so on one instruction set they repeat exactly.
Between instruction sets they differ too much to share a baseline, so each has its own. The errors of default
fits scatter as they do with another seed, so they share one baseline and have a wide allowance.
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
from pathlib import Path

from backsolve._core import available_isas, selected_isa

FOLDER = Path(__file__).resolve().parent
BASELINES = FOLDER / "baselines"

# Track benchmarks in these units are held to the baseline. Less is better in each.
EVALUATIONS, PERCENT, SIZE, ERROR = "evaluations/row", "% of rows", "mean size", "% of the spread"

# Another platform may round differently, which sends a few hard rows along other paths. Relative, plus absolute:
ALLOWANCES = {EVALUATIONS: (0.03, 0.0), PERCENT: (0.1, 0.1), SIZE: (0.005, 0.0), ERROR: (0.4, 0.05)}

_TRACKS = r"\.track_"

Counts = dict[str, dict[str, float]]  # by unit, then by benchmark


def measure(pattern: str) -> Counts:
    """Let asv run the benchmarks. Its results go to a temporary folder, and stay out of the history."""
    from asv.benchmarks import Benchmarks
    from asv.commands.run import Run
    from asv.config import Config
    from asv.console import log
    from asv.machine import Machine, MachineCollection
    from asv.results import iter_results

    log.enable()
    with tempfile.TemporaryDirectory() as folder:
        places = {"repo": str(FOLDER.parent), "benchmark_dir": str(FOLDER), "results_dir": folder, "env_dir": folder}
        config = Config.from_json(
            {"project": "backsolve", "branches": ["HEAD"], "environment_type": "existing", **places}
        )
        machine_file = str(Path(folder, "machines"))
        machine = Machine.get_defaults()
        MachineCollection.save(machine["machine"], machine, _path=machine_file)
        failed = Run.run(
            config,
            env_spec=["existing:same"],
            set_commit_hash="HEAD",
            bench=[pattern],
            quick=True,
            launch_method="forkserver" if sys.platform == "linux" else "spawn",  # spares an import a benchmark
            show_stderr=True,
            _machine_file=machine_file,
        )
        log.flush()
        if failed:
            sys.exit("A benchmark failed; see above.")
        (results,) = iter_results(folder)
        counts: Counts = {unit: {} for unit in ALLOWANCES}
        for name, benchmark in Benchmarks.load(config, regex=pattern).items():
            if benchmark["unit"] in counts:
                values = results.get_result_value(name, benchmark["params"])
                for params, value in zip(itertools.product(*benchmark["params"]), values, strict=True):
                    counts[benchmark["unit"]][f"{name}({', '.join(params)})"] = round(value, 4)
    return counts


def find_faults(counts: Counts, baseline: Counts) -> list[str]:
    faults = []
    for unit, (relative, absolute) in ALLOWANCES.items():
        now, then = counts[unit], baseline[unit]
        for name in sorted(now.keys() | then.keys()):
            if name not in now or name not in then:
                faults.append(f"{name} is {'not in the baseline' if name in now else 'no longer measured'}")
            elif not now[name] <= (limit := then[name] * (1 + relative) + absolute):
                faults.append(f"{name} rose from {then[name]:g} to {now[name]:g} {unit}; the limit is {limit:g}")
    return faults


def record() -> None:
    for isa in available_isas():
        os.environ["BACKSOLVE_ISA"] = isa  # for asv's processes
        counts = measure(_TRACKS)
        for name, part in (("fitting", {ERROR: counts.pop(ERROR)}), (isa, counts)):
            (BASELINES / f"{name}.json").write_text(json.dumps(part, indent=2, sort_keys=True, allow_nan=False) + "\n")
    print(f"Recorded the baselines of the kernels that run here: {', '.join(available_isas())}.")


def check(pattern: str) -> None:
    baseline = json.loads((BASELINES / f"{selected_isa()}.json").read_text())
    baseline |= json.loads((BASELINES / "fitting.json").read_text())
    counts = measure(pattern)
    if faults := find_faults(counts, baseline):
        sys.exit("\n".join([*faults, "If this is intended, run: python -m benchmarks.check --record"]))
    print(f"None of the {sum(map(len, counts.values()))} counts is worse than its {selected_isa()} baseline.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.check", description=__doc__)
    parser.add_argument("--counts-only", action="store_true", help="run only the track benchmarks")
    parser.add_argument("--record", action="store_true", help="rewrite the baseline of every available instruction set")
    arguments = parser.parse_args()
    if arguments.record:
        record()
    else:
        check(_TRACKS if arguments.counts_only else ".")


if __name__ == "__main__":
    main()
