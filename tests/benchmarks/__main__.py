"""Run the races of every `bench_*.py` module, or of those named, and print Markdown tables."""

import argparse
import importlib
import os
import time
import warnings
from pathlib import Path

ONE_CORE = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"]
TOPICS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of: {', '.join(TOPICS)}")
    parser.add_argument("--only", default="", help="run the races whose title holds this text")
    parser.add_argument("--no-memory", action="store_true", help="skip the peak memory runs")
    parser.add_argument("--cpu", action="store_true", help="count this process's CPU time alone")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    os.environ.update(dict.fromkeys(ONE_CORE, "1"))
    from .race import best_seconds, peak_megabytes

    for topic in options.topics or TOPICS:
        module = importlib.import_module(f".bench_{topic}", __package__)
        warnings.simplefilter("ignore")
        print(f"\n### {module.__doc__.splitlines()[0].rstrip('.')}\n")
        print("| Work | Peer | cvagg, ms | Peer, ms | Ratio | Goal | cvagg, MB | Peer, MB |")
        print("|---|---|--:|--:|--:|--:|--:|--:|")
        for race in module.races():
            if options.only not in race.work:
                continue
            ours, theirs = best_seconds(race, clock=clock)
            ratio = theirs / ours
            goal = f"{race.goal:g}x{'' if ratio >= race.goal else ' (missed)'}" if race.goal else ""
            memory = [
                "" if options.no_memory else f"{peak_megabytes(side):,.1f}"
                for side in (race.ours, race.theirs)
            ]
            times = [f"{ours * 1e3:,.1f}", f"{theirs * 1e3:,.1f}", f"{ratio:,.2f}x"]
            print("|", " | ".join([race.work, race.peer, *times, goal, *memory]), "|", flush=True)


if __name__ == "__main__":
    main()
