"""python -m training DATA: makes the corpus, trains the network, and writes its weights and model card."""

from __future__ import annotations

import argparse
import logging
from pathlib import Path

import torch

from paxcast.models.learned.model import one_blas_thread
from paxcast.models.learned.runtime import WEIGHTS
from training.card import importance, model_card
from training.cities import SOURCES
from training.corpus import build_corpus
from training.export import export
from training.train import Schedule, read_corpus, train


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds a folder for each city")
    parser.add_argument("--work", type=Path, default=Path("build/training"), help="for the corpus and the checkpoints")
    parser.add_argument("--out", type=Path, help="for the weights and the card; by default, the package's own")
    parser.add_argument("--steps", type=int, default=Schedule.steps)
    parser.add_argument("--seed", type=int, default=Schedule.seed)
    parser.add_argument("--leave-out", nargs="+", default=[], choices=SOURCES, metavar="CITY")
    given = parser.parse_args()
    if absent := [city for city in SOURCES if not (given.data / city).is_dir()]:
        parser.error(f"{given.data} has no folder for {', '.join(absent)}. training/README.md says what it must hold.")
    if given.leave_out and given.out is None:
        parser.error("--leave-out needs --out, so that the shipped weights stay.")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    schedule, corpus, out = Schedule(given.steps, given.seed), given.work / f"corpus-{given.seed}", given.out or WEIGHTS
    with one_blas_thread():
        build_corpus(given.data, corpus, given.seed)
    groups, shares = read_corpus(corpus, given.leave_out, schedule.later_share)
    name = "-".join(map(str, ["network", given.seed, given.steps, *sorted(given.leave_out)]))
    network, seconds = train(groups, shares, given.work / f"{name}.pt", schedule)
    export(network, next(examples for examples in groups if "seen" in examples), out)
    importance(network, groups, shares).write_csv(out / "importance.csv", float_precision=1)
    command = f"python -m training DATA --seed {given.seed} --steps {given.steps}"
    command += f" --leave-out {' '.join(given.leave_out)}" * bool(given.leave_out)
    cells = sum(examples["expected"].size for examples in groups)
    cost = f"Training on {cells / 1e6:.1f} million counts took {seconds / 60:.0f} CPU minutes."
    (out / "README.md").write_text(model_card(given.data, network, command, cost, given.leave_out), encoding="utf-8")


if __name__ == "__main__":
    main()
