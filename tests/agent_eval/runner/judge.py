"""Soft scores for this suite from a model: `python runner/judge.py --task ID [--traces FILE]`. See --help."""

import sys
from pathlib import Path

from flipgate.cli import main

if __name__ == "__main__":
    sys.exit(main(["judge", "--suite", str(Path(__file__).resolve().parents[1]), *sys.argv[1:]]))
