"""Compares Corekeep with Open5GS's own authentication path, in alternating rounds."""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from measure import arrangements, cpu, registration
from testbed import guest, installed
from testbed.mongo import Mongo

MEASUREMENTS = {
    "cpu": cpu.report,
    "registration": registration.report,
    "arrangements": arrangements.report,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m measure", description=__doc__)
    parser.add_argument("--only", choices=MEASUREMENTS, help="take one measurement, not all")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        names = [options.only] if options.only else list(MEASUREMENTS)
        return max(take(name, options.rounds) for name in names)
    except installed.NotInstalledError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


def take(name: str, rounds: int) -> int:
    if name == "registration" and guest.would_help():
        return guest.run([sys.executable, "-m", "measure", f"--only={name}", f"--rounds={rounds}"])
    with tempfile.TemporaryDirectory(prefix="corekeep-measure-") as scratch:
        directory = Path(scratch)
        (directory / "mongo").mkdir()
        with closing(Mongo(directory / "mongo")) as mongo:
            print(MEASUREMENTS[name](directory, mongo, rounds), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
