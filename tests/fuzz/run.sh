#!/bin/sh
# Fuzzes each target in turn: run.sh BUILD SECONDS [TARGET...]
# What it learns stays in BUILD/fuzz/TARGET/, and an input that makes a finding is written beside that folder.
set -eu
fuzz=$1/bin/fuzz
work=$1/fuzz
seconds=$2
shift 2
# shellcheck disable=SC2046
[ $# -gt 0 ] || set -- $("$fuzz")

# Leaks are looked for once, at the end: threads that outlast an input would make libFuzzer look after each.
# The entropic schedule would take most of the time, with this many counters.
for target; do
  echo "Fuzzing $target for $seconds s"
  mkdir -p "$work/$target"
  "$fuzz" --target="$target" --seeds="$work/$target"
  "$fuzz" --target="$target" -max_total_time="$seconds" -timeout=30 -max_len=16384 -rss_limit_mb=3000 \
    -close_fd_mask=3 -entropic=0 -detect_leaks=0 -print_final_stats=1 -artifact_prefix="$work/$target-" "$work/$target"
done
