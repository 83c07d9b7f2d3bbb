#!/bin/sh
# Runs tests on the GPUs of one plug-in: run_tests.sh BUILD stand_in|cuda [ops] [steps]
# BUILD has bin/ and lib/. $UNDER may name a tool to run the ops under. Exits with 77 if there is no card for cuda.
set -eu
build=$1
export GRAPHMILL_GPU_PLUGIN="$build/lib/libgraphmill_$2.so"
if [ "$2" = cuda ] && ! { [ -e /dev/nvidiactl ] && [ -e "$GRAPHMILL_GPU_PLUGIN" ]; }; then
  echo "Skipped: there is no NVIDIA GPU here, or no CUDA plug-in was built."
  exit 77
fi
shift 2

for part; do
  if [ "$part" = ops ]; then
    # The tests of checkpoints read files of the checkout.
    # shellcheck disable=SC2086
    GRAPHMILL_TEST_OPS_ON_GPU=1 ${UNDER:-} "$build/bin/kernels_test" --gtest_brief=1 --gtest_filter='-Checkpoint*'
  else
    "$build/bin/gpu_test" --gtest_brief=1
    "$build/bin/master_test" --gtest_brief=1 --gtest_filter='*Gpus'
  fi
done
