#!/usr/bin/env bash
# fuzz.sh FOLDER [SECONDS [TARGET..]]: runs each target for that long. Its corpus and findings stay in FOLDER.
set -euo pipefail
folder=$1 seconds=${2:-60}
targets=("${@:3}")
((${#targets[@]})) || mapfile -t targets < <(fuzz)

run() {
  local own=$folder/$1
  mkdir -p "$own/corpus"
  if FUZZ_TARGET=$1 fuzz -max_total_time="$seconds" -timeout=10 -malloc_limit_mb=512 -max_len=8192 \
    -artifact_prefix="$own/" "$own/corpus" >"$own/log" 2>&1; then
    echo "$1: $(tail -1 "$own/log")"
  else
    echo "$1: FOUND A FAULT. See $own/log"
    return 1
  fi
}
export -f run
export folder seconds
printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -n 1 bash -c 'run "$1"' -
