"""Writes configs/accuracy.json, and the tables and the plot of docs/reference/accuracy.md.

usage: record_accuracy.py RESULT.json, which `shardlab calibrate --leave-suites-out --rows --json` printed
"""

import json
import math
import re
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from plot_accuracy import plot

ROOT = Path(__file__).resolve().parent.parent
FILES = (
    "field-runs.jsonl",
    "mindspeed-options.jsonl",
    "experts.jsonl",
    "methods.jsonl",
    "runs.jsonl",
    "traced.jsonl",
    "traced-families.jsonl",
    "traced-methods.jsonl",
)
MEASURES = {
    "left_out": "Step, suite left out",
    "step": "Step, fitted",
    "resident": "Resident",
    "peak_allocated": "Peak allocated",
    "peak_reserved": "Peak reserved",
    "device": "Device",
    "verdict": "Wrong verdicts",
    "regret": "Regret",
}
# A few runs may be right by luck, so each group's errors are pooled with this many of the usual one.
PRIOR_RUNS = 5
# Assumed: traces count no kernel's scratch, and no allocated peak counts the holes between blocks.
LEAST_MEMORY_ERROR = 0.03

Json = dict[str, Any]


def grouped(rows: list[Json], *keys: str) -> dict[tuple[str, ...], list[Json]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return dict(sorted(groups.items()))


def is_stand_in(suite: str) -> bool:
    """Its framework is assumed, so nothing is fitted to it."""
    return suite.endswith("*")


def left_out_errors(runs: list[Json]) -> list[float]:
    return sorted(abs(run["suite_left_out_s"] / run["measured_s"] - 1) for run in runs if run["measured_s"])


def nine_in_ten(errors: list[float]) -> float:
    return errors[math.ceil(0.9 * len(errors)) - 1]


def memory_error(runs: list[Json]) -> float:
    """Of the first of these counters that the runs have. The device's counts cache, which decides no verdict."""
    for counter in ("peak_allocated", "peak_reserved", "resident"):
        pairs = [run["memory_bytes"][counter] for run in runs if run["memory_bytes"][counter]["measured"]]
        if pairs:
            return max(LEAST_MEMORY_ERROR, mean(abs(pair["predicted"] / pair["measured"] - 1) for pair in pairs))
    return 2 * LEAST_MEMORY_ERROR


def likely_errors(runs: list[Json]) -> list[Json]:
    usual = left_out_errors(runs)
    entries = []
    for (card, framework), alike in grouped(runs, "card", "framework").items():
        if not (errors := left_out_errors(alike)):
            continue
        own_share = len(errors) / (len(errors) + PRIOR_RUNS)
        entries.append(
            {
                "card": card,
                "framework": framework,
                "timed_runs": len(errors),
                "step_mean": round(own_share * mean(errors) + (1 - own_share) * mean(usual), 4),
                "step_nine_in_ten": round(own_share * nine_in_ten(errors) + (1 - own_share) * nine_in_ten(usual), 4),
                "memory_mean": round(memory_error([run for run in runs if run["framework"] == framework]), 4),
                "runs": len(alike),
                "wrong_verdicts": sum(run["fits"]["predicted"] != run["fits"]["measured"] for run in alike),
            }
        )
    return entries


def errors_by_suite(result: Json, file: str) -> dict[str, Json]:
    suites = {json.loads(line)["suite"] for line in (ROOT / "tests/measured" / file).read_text().splitlines()}
    found = {}
    for suite, errors in result["after"]["suites"].items():
        if suite.rstrip("*") in suites:
            left_out = {"left_out": result["suite_left_out"]["suites"][suite]["step"]} if "step" in errors else {}
            found[suite] = {**errors, **left_out}
    return found


def mean_of_suites(suites: dict[str, Json]) -> Json:
    counted = [errors for suite, errors in suites.items() if not is_stand_in(suite)]
    values = {measure: [errors[measure] for errors in counted if measure in errors] for measure in MEASURES}
    return {measure: round(mean(each), 4) for measure, each in values.items() if each}


def table(heading: list[str], rows: list[list[str]], text_columns: int) -> str:
    rule = ["---"] * text_columns + ["--:"] * (len(heading) - text_columns)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [heading, rule, *rows])


def suite_table(runs: list[Json], suites: dict[str, Json]) -> str:
    means = mean_of_suites(suites)

    def cells(errors: Json) -> list[str]:
        return [f"{100 * errors[measure]:.1f}" if measure in errors else "" for measure in means]

    rows = []
    for suite, errors in suites.items():
        alike = [run for run in runs if run["suite"] == suite]
        machine = [", ".join(sorted({run[key] for run in alike})) for key in ("card", "framework")]
        rows.append([suite.replace("*", "\\*"), *machine, str(len(alike)), *cells(errors)])
    if len(suites) > 1:
        rows.append(["**Mean of suites**", "", "", "", *cells(means)])
    return table(["Suite", "Card", "Framework", "Runs", *(MEASURES[measure] for measure in means)], rows, 3)


def figure_table(figures: list[Json]) -> str:
    rows = []
    for (name,), alike in grouped([each for each in figures if each["status"] == "fitted"], "name").items():
        values = ", ".join(f"{each['owner']} {each['after']:.3g}" for each in alike)
        rows.append([f"`{name}`", "{:g} to {:g}".format(*alike[0]["range"]), alike[0]["range_source"], values])
    return table(["Figure", "Range", "Its source", "Fitted"], rows, 4)


def replace_part(page: str, name: str, text: str) -> str:
    page, found = re.subn(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", lambda part: part[1] + text + part[2], page)
    if found != 1:
        sys.exit(f"docs/reference/accuracy.md must have one part between <!-- {name} --> and <!-- end -->")
    return page


def main() -> None:
    result = json.loads(Path(sys.argv[1]).read_text())
    runs = [row for row in result["rows"] if "framework" in row]
    own_runs = [run for run in runs if not is_stand_in(run["suite"])]
    page = ROOT / "docs/reference/accuracy.md"
    text = replace_part(page.read_text(), "figures", figure_table(result["figures"]))
    files = {}
    for file in FILES:
        suites = errors_by_suite(result, file)
        files[file] = {
            "runs": sum(run["suite"] in suites for run in runs),
            "mean_of_suites": mean_of_suites(suites),
            "step_by_suite": {name: round(each["step"], 4) for name, each in suites.items() if "step" in each},
        }
        text = replace_part(text, file, suite_table(runs, suites))
        print(suite_table(runs, suites))
    page.write_text(text)
    record = {"written_by": "scripts/calibrate.sh", "files": files, "likely_error": likely_errors(own_runs)}
    (ROOT / "configs/accuracy.json").write_text(json.dumps(record, indent=2) + "\n")
    timed = [run for run in own_runs if run["measured_s"]]
    points = {
        framework: [(run["measured_s"], run["suite_left_out_s"]) for run in alike]
        for (framework,), alike in grouped(timed, "framework").items()
    }
    plot(points, ROOT / "docs/reference/accuracy.svg")


if __name__ == "__main__":
    main()
