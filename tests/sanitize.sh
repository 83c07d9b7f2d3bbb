#!/bin/sh
# Runs a command of a sanitizer build, and fails if any process under it reports something: sanitize.sh COMMAND...
# A task's report would otherwise pass for one of the deaths that the tests cause.
set -eu
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT

# Running out of memory is an error like any other here. libfaketime is loaded ahead of the sanitizer.
common="log_path=$reports/report:allocator_may_return_null=1"
export ASAN_OPTIONS="$common:detect_stack_use_after_return=1:verify_asan_link_order=0"
export UBSAN_OPTIONS="$common:print_stacktrace=1"
TSAN_OPTIONS="$common:second_deadlock_stack=1:suppressions=$(realpath "$(dirname "$0")")/tsan_suppressions.txt"
export TSAN_OPTIONS

status=0
"$@" || status=$?
for report in "$reports"/*; do
  if [ -f "$report" ] && grep -qv 'failed to allocate' "$report"; then
    cat "$report"
    status=1
  fi
done
exit $status
