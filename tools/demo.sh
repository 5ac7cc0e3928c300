#!/usr/bin/env bash
# Runs a copy of examples/sales on a throwaway server.
set -euo pipefail

folder=$(mktemp -d)
export TABLECAST_HOME=$folder/home
trap 'tablecast server stop >/dev/null; rm -rf "$folder"' EXIT
cp -r "$(dirname "$0")/../examples/sales" "$folder"
cd "$folder"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

show tablecast run sales
show tablecast table data reports/revenue

printf '\nA new order arrives in orders.csv.\n'
echo '1010,2026-02-20,RYE-1,30,paid' >>sales/data/orders.csv
show tablecast fn trigger raw/load
show tablecast table versions reports/revenue

printf '\nThe SQLite database now holds:\n'
python -m sqlite3 sales/sales.db 'SELECT * FROM revenue'
