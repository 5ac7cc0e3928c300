#!/usr/bin/env bash
# Builds the web console into the given folder, unless that is newer than its sources. Needs npm on PATH.
set -euo pipefail

out=$(realpath -m "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/../web"

if ! cmp -s package-lock.json node_modules/installed-lock.json; then
  echo "Installing the console's packages" >&2
  npm ci --prefer-offline --loglevel=error >&2
  cp package-lock.json node_modules/installed-lock.json
fi

[[ -f $out/index.html && -z $(find src index.html vite.config.ts package-lock.json -newer "$out/index.html") ]] && exit
echo "Building the console" >&2
node_modules/.bin/vite build --logLevel warn --emptyOutDir --outDir "$out" >&2
