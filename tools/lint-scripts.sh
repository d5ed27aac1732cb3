#!/bin/bash
# Checks the shell scripts and the Python. `tools/setup.sh lint` installs what this runs.
set -euo pipefail
cd "$(dirname "$0")/.."

ruff=${XDG_CACHE_HOME:-$HOME/.cache}/jvmsnoop/ruff/bin/ruff

grep -rlZE -m 1 '^#!/(usr/)?bin/(env )?(ba)?sh' .ci tests tools --exclude='*.py' --exclude='*.pyc' |
	xargs -0 shellcheck
"$ruff" check --quiet tests tools
"$ruff" format --quiet --diff tests tools
/usr/bin/python3 -m mypy --no-error-summary tools
