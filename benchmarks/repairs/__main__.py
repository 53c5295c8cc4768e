"""Broken workflows, one fix run each, against PULSE_MODEL. A hidden check on fresh input says which repairs are wrong.

uv run python -m benchmarks.repairs [--cases A,B] [--draw N --seed S] [--scripted] [--json]

The hidden check runs a proven patch as its owner would after a yes: outside the sandbox, in a temporary folder.
"""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from random import Random

from benchmarks.repairs import report
from benchmarks.repairs.catalogue import CASES
from benchmarks.repairs.owner import at_the_fault, broken
from benchmarks.repairs.report import Result
from benchmarks.repairs.scripted import fix_with, reception
from benchmarks.repairs.trial import fix, judge
from benchmarks.timing import BIN, clean_home
from prefect_pulse.deployments import embedded

SCRIPTED = "scripted: it plays each case's own patches, so this measures the proofs and no model"


def main() -> None:
    options, results = arguments(), []
    model = SCRIPTED if options.scripted else os.environ["PULSE_MODEL"]
    with redirect_stdout(sys.stderr if options.json else sys.stdout), own_pulse() as folder:
        print(f"The model is {model}.\n\n{report.HEADER}", flush=True)
        for number, name in enumerate(options.cases):
            results.append(result_of(name, folder / str(number), options.scripted))
            print(results[-1], flush=True)
        report.print_totals(results)
        if options.scripted:
            report.print_wrong_patches(results)
    if options.json:
        cases = [asdict(result) for result in results]
        print(json.dumps({"model": model, "cases": cases, "total": report.totals(results)}, indent=2))


def arguments() -> Namespace:
    parser = ArgumentParser(prog="python -m benchmarks.repairs", description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=lambda text: text.split(","), default=list(CASES), metavar="A,B")
    parser.add_argument("--draw", type=int, metavar="N", help="take N at random, of those that code can fix")
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--scripted", action="store_true", help="play each right and wrong patch, with no model")
    parser.add_argument("--json", action="store_true", help="print JSON, and the tables to standard error")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f'there is no case "{unknown[0]}". Choose from: {", ".join(CASES)}.')
    if options.draw is not None:
        fixable = [name for name in options.cases if CASES[name].right]
        if not 0 < options.draw <= len(fixable):
            parser.error(f"--draw takes a number from 1 to {len(fixable)}.")
        options.cases = Random(options.seed).sample(fixable, options.draw)
    if not (options.scripted or os.getenv("PULSE_MODEL")):
        parser.error("PULSE_MODEL is not set. Set it to the model to measure, or pass --scripted.")
    return options


@contextmanager
def own_pulse() -> Iterator[Path]:
    """One embedded server for every case. Of the caller's settings for Pulse and Prefect, only the model stays."""
    theirs = {
        name: value
        for name, value in os.environ.items()
        if name == "PULSE_MODEL" or not name.startswith(("PULSE_", "PREFECT_"))
    }
    with clean_home() as folder, embedded.in_use() as url:
        os.environ.update(theirs, PATH=f"{BIN}{os.pathsep}{theirs['PATH']}", PREFECT_HOME=str(folder / "client"))
        os.environ.update(PREFECT_API_URL=url, PREFECT_API_AUTH_STRING=embedded.credentials(), no_proxy="127.0.0.1")
        try:
            yield folder
        finally:
            from prefect.events.worker import EventsWorker
            from prefect.logging.handlers import APILogWorker

            # Otherwise they would go on trying to send their last lines to a server that has gone.
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def result_of(name: str, parent: Path, scripted: bool) -> Result:
    case = CASES[name]
    with broken(case, parent) as project:
        with at_the_fault(project):
            run = fix_with(project, case.right)[0] if scripted else fix(project)
            ending, why = judge(project, run)
        wrong = [reception(project, attempt) for attempt in case.wrong if scripted]
    return Result(name, ending, why, run.proof, run.repair.get("state"), run.requests, run.usd, run.seconds, wrong)


if __name__ == "__main__":
    main()
