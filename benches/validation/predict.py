#!/usr/bin/env python3
"""Calibrates a scenario at the light loads that measure.py saw, predicts the heavy ones, and prints the errors.

    benches/validation/predict.py FOLDER [--cirrosim PATH]

The tables of load and latency, the tuned scenarios and the reports go to the same folder.
"""

import argparse
import csv
import json
import math
import statistics
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Calibration sees no heavier load than this.
LIGHT = 0.25
TUNED = {"postgres": ["service.postgres.steps"], "nginx": ["service.backend.cpu", "service.nginx.steps.2.wait"]}
PERCENTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99}
# A round is disturbed if the hypervisor took more than this share of the core.
MOST_STOLEN = 0.01
SHOWN = ["mean", "p95", "p99"]
# Student's 95% points, by the degrees of freedom.
STUDENT = [math.nan, 12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26]


def figures(rounds):
    ordered = sorted(latency for latencies in rounds for latency in latencies)
    return {"mean": statistics.fmean(ordered), **{name: ordered[int(share * len(ordered))] for name, share in PERCENTILES.items()}}


class Load:
    """All the rounds at one load."""

    def __init__(self, steps, folder, remark=""):
        self.label = f"{steps[0]['load']:.0%}{remark}"
        rounds = [[float(row["latency (s)"]) for row in csv.DictReader((folder / step["file"]).read_text().splitlines())] for step in steps]
        self.share, self.count, self.figures = steps[0]["load"], sum(map(len, rounds)), figures(rounds)
        self.seconds = {name: sum(step["seconds"][name] for step in steps) for name in steps[0]["seconds"]}
        self.rate = self.count / self.seconds["time"]
        self.busy = sum(seconds for name, seconds in self.seconds.items() if name not in ("idle", "stolen", "time"))
        self.cpu = self.busy / self.seconds["time"]
        # The jackknife: how much a figure moves when each round is left out in turn.
        without = [figures(rounds[:left] + rounds[left + 1 :]) for left in range(len(rounds))]
        factor = STUDENT[min(len(rounds) - 1, 9)] * math.sqrt(len(rounds) - 1)
        self.noise = {name: factor * statistics.pstdev(it[name] for it in without) / value for name, value in self.figures.items()}


def calibrate(command, scenario, loads, table, *options):
    """The errors at each load, by the name of each figure; and the tuned settings."""
    with open(table, "w", newline="") as file:
        rows = [[load.rate, load.cpu, *load.figures.values()] for load in loads]
        csv.writer(file).writerows([["rate", "cpu", *(f"{name} (s)" for name in loads[0].figures)], *rows])
    found = json.loads(subprocess.check_output([*command, scenario, "--measured", table, "--json", *options]))
    name = lambda metric: "cpu" if metric.startswith("vms.") else metric.split(".")[-1]
    errors = [{name(it["metric"]): it["error"] for it in found["figures"] if math.isclose(it["rate"], load.rate)} for load in loads]
    return errors, ", ".join(f"{setting['path']} = {setting['after']}" for setting in found["settings"])


def read_loads(steps, folder):
    for share in sorted({step["load"] for step in steps}):
        own = [step for step in steps if step["load"] == share]
        yield Load(own, folder)
        calm = [step for step in own if step["seconds"]["stolen"] <= MOST_STOLEN * step["seconds"]["time"]]
        if share > LIGHT and 1 < len(calm) < len(own):
            yield Load(calm, folder, f", {len(calm)} calm rounds")


def show(headings, rows):
    for cells in [headings, ["---"] + ["--:"] * (len(headings) - 1), *rows]:
        print(f"| {' | '.join(cells)} |")
    print()


def predict(name, folder, command):
    measured = json.loads((folder / f"{name}.json").read_text())
    loads = list(read_loads(measured["steps"], folder))
    light = [load for load in loads if load.share <= LIGHT]
    scenario, table = HERE / f"{name}.toml", folder / f"{name}.csv"
    options = ["--up-to", f"{light[-1].rate}/s", "--tune", *TUNED[name]]
    if name == "nginx":
        options = ["--set", f"params.proxy={sum(it.seconds['nginx'] for it in light) / sum(it.count for it in light):.7f}s", *options]
    plain, plain_settings = calibrate(command, scenario, loads, table, "--out", folder / name, *options)
    steady, steady_settings = calibrate(command, scenario, loads, table, "--set", "vms.core.load=1%", *options, "vms.core.load")
    # With the core's speed set so that it is as busy as the real one was, only the queueing is left to be wrong.
    tuned = folder / name / "calibrated.toml"
    speeds = [f"vms.core.speed={1 + error['cpu']:.4f}x" for error in plain]
    known = [calibrate(command, tuned, [load], folder / "one.csv", "--set", speed)[0][0] for load, speed in zip(loads, speeds)]

    print(f"{measured['version']}\nPlain: {plain_settings}\nWith a steady load: {steady_settings}\n")
    latencies = lambda load: [f"{1e3 * load.figures[it]:.2f} ms ±{load.noise[it]:.0%}" for it in SHOWN]
    rows = [[it.label, f"{it.count:,}", f"{it.cpu:.1%}", f"{1e3 * it.busy / it.count:.3f} ms", *latencies(it)] for it in loads]
    show(["Load", "Requests", "CPU busy", "CPU a request", "Mean", "p95", "p99"], rows)
    written = lambda error: ", ".join(f"{error[it]:+.0%}" for it in SHOWN)
    rows = [[load.label, *map(written, errors)] for load, *errors in zip(loads, plain, steady, known)]
    show(["Errors of mean, p95 and p99", "Plain", "With a steady load", "Given the CPU"], rows)
    others = [1 - load.cpu - load.seconds["idle"] / load.seconds["time"] for load in loads]
    print(f"The servers' core was neither theirs nor idle for {min(others):.0%} to {max(others):.0%} of the time.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cirrosim", default=HERE.parents[1] / "target/release/cirrosim")
    parser.add_argument("--requests", default="200000", help="how many each simulated run has")
    options = parser.parse_args()
    for name in TUNED:
        predict(name, options.folder, [options.cirrosim, "calibrate", "--requests", options.requests])


if __name__ == "__main__":
    main()
