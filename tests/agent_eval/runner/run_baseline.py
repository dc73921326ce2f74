"""Compare a candidate with this suite's baseline, validate the suite, or report on the baseline. See --help."""

import sys
from pathlib import Path

from flipgate.cli.run_baseline import main

if __name__ == "__main__":
    sys.exit(main(Path(__file__).resolve().parents[1]))
