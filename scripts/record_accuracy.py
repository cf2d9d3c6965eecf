"""Writes configs/accuracy.json, and the tables and the plot of docs/accuracy.md.

usage: record_accuracy.py RESULT.json, which `shardlab calibrate --rows --json` printed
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
MEASURES = {
    "step": "Step",
    "held_out": "Step, model left out",
    "resident": "Resident",
    "peak_allocated": "Peak allocated",
    "peak_reserved": "Peak reserved",
    "verdict": "Wrong verdicts",
    "regret": "Regret",
}

Json = dict[str, Any]


def grouped(rows: list[Json], *keys: str) -> dict[tuple[str, ...], list[Json]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return dict(sorted(groups.items()))


def unseen_s(run: Json) -> float:
    """The prediction of figures that were not fitted to this run's model."""
    return float(run["held_out_s"] or run["before_s"])


def likely_errors(runs: list[Json]) -> list[Json]:
    entries = []
    for (card, framework), alike in grouped(runs, "card", "framework").items():
        errors = sorted(abs(unseen_s(run) / run["measured_s"] - 1) for run in alike if run["measured_s"])
        if errors:
            entries.append(
                {
                    "card": card,
                    "framework": framework,
                    "timed_runs": len(errors),
                    "step_mean": round(mean(errors), 4),
                    "step_nine_in_ten": round(errors[math.ceil(0.9 * len(errors)) - 1], 4),
                    "runs": len(alike),
                    "wrong_verdicts": sum(run["fits"]["predicted"] != run["fits"]["measured"] for run in alike),
                }
            )
    return entries


def table(heading: list[str], rows: list[list[str]], text_columns: int) -> str:
    rule = ["---"] * text_columns + ["--:"] * (len(heading) - text_columns)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [heading, rule, *rows])


def suite_table(runs: list[Json], scores: Json, unseen: Json) -> str:
    def cells(errors: Json, held_out: Json) -> list[str]:
        known = {**errors, "held_out": held_out.get("step")}
        return ["" if known.get(measure) is None else f"{100 * known[measure]:.1f}" for measure in MEASURES]

    rows = []
    for (suite,), alike in grouped(runs, "suite").items():
        machine = [alike[0]["card"], alike[0]["framework"], str(len(alike))]
        rows.append([suite, *machine, *cells(scores["suites"][suite], unseen["suites"][suite])])
    rows.append(["**Mean of suites**", "", "", "", *cells(scores["mean_of_suites"], unseen["mean_of_suites"])])
    return table(["Suite", "Card", "Framework", "Runs", *MEASURES.values()], rows, 3)


def replace_part(page: str, name: str, text: str) -> str:
    page, found = re.subn(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", lambda part: part[1] + text + part[2], page)
    if found != 1:
        sys.exit(f"docs/accuracy.md must have one part between <!-- {name} --> and <!-- end -->")
    return page


def main() -> None:
    result = json.loads(Path(sys.argv[1]).read_text())
    runs = [row for row in result["rows"] if "framework" in row]
    scores = result["after"] or result["before"]
    of_runs = {measure: round(error, 4) for measure, error in scores["mean_of_suites"].items() if measure != "time"}
    record = {
        "written_by": "scripts/calibrate.sh",
        "runs": len(runs),
        "mean_of_suites": of_runs,
        "step_by_suite": {name: round(each["step"], 4) for name, each in scores["suites"].items() if "step" in each},
        "likely_error": likely_errors(runs),
    }
    page = ROOT / "docs/accuracy.md"
    text = replace_part(page.read_text(), "suites", suite_table(runs, scores, result["held_out"] or result["before"]))
    page.write_text(text)
    (ROOT / "configs/accuracy.json").write_text(json.dumps(record, indent=2) + "\n")
    timed = [run for run in runs if run["measured_s"]]
    points = {
        suite: [(run["measured_s"], unseen_s(run)) for run in alike]
        for (suite,), alike in grouped(timed, "suite").items()
    }
    plot(points, ROOT / "docs/accuracy.svg")
    print("\n".join(result["notes"]), suite_table(runs, scores, result["held_out"] or result["before"]), sep="\n")


if __name__ == "__main__":
    main()
