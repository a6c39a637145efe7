"""Remakes the expression solver. See docs/solver.md."""

import argparse
import logging
from pathlib import Path

from emoanim import files
from emoanim.dataset.reader import Dataset
from emoanim.labellers.fitting.renders import read_variants
from emoanim.labellers.fitting.solver import train_solver


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("renders", type=Path, help="from scripts/render_faces.py")
    parser.add_argument("dataset", help="its neutral training clips are read")
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("emoanim").setLevel(logging.INFO)
    solver = train_solver(read_variants(args.renders), Dataset(args.dataset))
    files.write_bytes(args.output, solver.to_bytes())


if __name__ == "__main__":
    main()
