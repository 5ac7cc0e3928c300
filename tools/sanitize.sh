#!/usr/bin/env bash
# sanitize.sh FOLDER [PYTEST ARG..]: runs tests on the sanitized programs on PATH, and fails if any leaves a report.
set -euo pipefail
reports=$1
shift
# Left out: the tests that preload a library or pack the programs, and those that mostly run other people's programs.
(($#)) || set -- tests/{access,cascade,changes,checks,cli,connectors,datasets,incremental,lifecycle,operations} \
  tests/{plugins,reach,sql,store,streams,topics,upkeep} --ignore=tests/lifecycle/test_erase_faults.py
# The freed blocks that a sanitizer holds back would count against the worker's memory.
set -- "$@" --deselect=tests/sql/test_containment.py::test_a_large_query_spills_and_what_cannot_fit_fails_alone

rm -rf "$reports"
mkdir -p "$reports"
export ASAN_OPTIONS=log_path=$reports/report UBSAN_OPTIONS=log_path=$reports/report:print_stacktrace=1
# Arrow, DuckDB and the database clients are not built with it, so it cannot see their own atomics.
export TSAN_OPTIONS=log_path=$reports/report:ignore_noninstrumented_modules=1:suppressions=$PWD/tools/tsan.supp
# At a fork, Arrow's jemalloc locks every arena. With three, that is more locks than the thread sanitizer can follow.
export JE_ARROW_MALLOC_CONF=narenas:1

status=0
unit_tests --gtest_brief=1 || status=$?
pytest --numprocesses="$(nproc)" --dist=loadfile "$@" || status=$?
if compgen -G "$reports/*" >/dev/null; then
  grep -h '^SUMMARY' "$reports"/* | sort | uniq -c
  echo "The reports are in $reports"
  exit 1
fi
exit "$status"
