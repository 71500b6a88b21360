"""`python3 FOLDER` runs the sandbox, wherever the folder lies."""

import importlib
import sys
from pathlib import Path

folder = Path(__file__).parent
sys.path[0:1] = []
sys.path.append(str(folder.parent))
sys.exit(importlib.import_module(f"{folder.name}.commands").main(sys.argv[1:]))
