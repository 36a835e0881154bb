#!/bin/sh
# Run tests with the lowest versions that pyproject.toml allows, in a scratch environment. Needs uv.
# Arguments go to pytest, as in: scripts/lowest.sh tests/results
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

uv venv --quiet --python "${PYTHON:-.venv/bin/python}" "$scratch"
uv pip compile --quiet --python "$scratch" --resolution lowest-direct --extra dask pyproject.toml -o "$scratch/lowest.txt"
uv pip install --quiet --python "$scratch" --constraint "$scratch/lowest.txt" --editable '.[dask,dev]'
"$scratch/bin/python" -m pytest "$@"
