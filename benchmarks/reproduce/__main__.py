"""Regenerate the README beside this file and its pictures: python -m benchmarks.reproduce --data FOLDER"""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.reproduce import dbscan_grid, encoding, extended, forest_size, lof, noise, page, separation, table3
from benchmarks.reproduce.data import Data


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.reproduce", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder of the public data sets")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="folder to write to")
    parser.add_argument("--untimed", action="store_true", help="leave out the one timing, for a busy machine")
    options = parser.parse_args(arguments)
    data = Data(options.data)
    if missing := data.missing():
        parser.exit(
            2,
            f"{options.data} lacks {', '.join(missing)}; benchmarks/reproduce/{page.NAME} says where each is\n",
        )
    sections = []
    for measure in (
        table3.section,
        separation.section,
        noise.section,
        forest_size.section,
        partial(lof.samples_section, timed=not options.untimed),
        lof.worked_example_section,
        extended.section,
        encoding.section,
        dbscan_grid.section,
    ):
        sections.append(measure(data))
        print(f"Measured: {sections[-1].title}", file=sys.stderr)
    print(page.write(sections, data, options.out))


if __name__ == "__main__":
    main()
