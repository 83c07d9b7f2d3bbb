#!/bin/sh
# Runs all the checks of the GPU from the archive that `make gpu-checks` packs: check.sh [FOLDER_OF_REPLAY_PY]
# Needs CUDA 13, cuDNN 9 and a Python with PyTorch, and for the replay grpcio, protobuf, numpy and ml_dtypes.
# PLUGIN=stand_in tries the archive out without a card.
set -u
here=$(dirname "$(readlink -f "$0")")
plugin=${PLUGIN:-cuda}
failed=

check() {
  name=$1
  shift
  echo "== $name"
  timeout 480 "$@" || failed="$failed, $name"
}

# PyTorch's own copies of NVIDIA's libraries serve if the system has none.
packages=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
libraries=$here/lib:${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/cuda/lib64$(printf ':%s' "$packages"/nvidia/*/lib)
export GRAPHMILL_GPU_PLUGIN="$here/lib/libgraphmill_$plugin.so"
# Only our programs may see the packed libraries.
for program in graphmill gpu_benchmark; do
  printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "$libraries" "$here/bin/$program" >"$here/$program"
  chmod +x "$here/$program"
done

check tests env LD_LIBRARY_PATH="$libraries" "$here/run_tests.sh" "$here" "$plugin" ops steps
if [ $# -gt 0 ]; then
  check replay python3 -B "$1/replay.py" --mode gpu --server "$here/graphmill serve" --known "$here/known_differences.txt"
fi
if [ "$plugin" = cuda ]; then
  check speed python3 "$here/gpu_beside_pytorch.py" "$here/gpu_benchmark"
  check compute-sanitizer env LD_LIBRARY_PATH="$libraries" UNDER="compute-sanitizer --error-exitcode 1" \
    "$here/run_tests.sh" "$here" cuda ops
fi

[ -z "$failed" ] || echo "Failed: ${failed#, }"
[ -z "$failed" ]
