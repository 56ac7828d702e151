#!/bin/sh
# Installs into .tools each PROGRAM:PACKAGE whose program is missing, from conda-forge.
set -eu

missing=""
for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -n "$missing" ] || exit 0

for manager in micromamba mamba conda; do
    if command -v "$manager" >/dev/null; then
        [ -d .tools/conda-meta ] && verb=install || verb=create
        # shellcheck disable=SC2086 # One word a package.
        exec "$manager" "$verb" --yes --quiet --prefix "$PWD/.tools" --override-channels --channel conda-forge $missing
    fi
done

echo "Some tests need these conda-forge packages on PATH, or micromamba, mamba or conda to install them:$missing" >&2
[ -z "${CI:-}" ] || exit 1
echo "Those tests will be skipped." >&2
