"""Check the catalog against the agent's tool definitions: SOURCE, or else `tool_source` in the settings."""

import sys
from pathlib import Path

from flipgate.cli import main

if __name__ == "__main__":
    sys.exit(main(["catalog", "check", "--suite", str(Path(__file__).resolve().parents[1]), *sys.argv[1:]]))
