#!/bin/sh
# Packs what check.sh needs into BUILD/graphmill-gpu-checks.tar.xz: pack.sh BUILD
set -eu
here=$(dirname "$0")
build=$1
pack=$build/graphmill-gpu-checks
rm -rf "$pack"
mkdir -p "$pack/bin" "$pack/lib"

for program in graphmill kernels_test master_test gpu_test gpu_benchmark; do
  strip -o "$pack/bin/$program" "$build/bin/$program"
done
cp "$build"/lib/libgraphmill_*.so "$pack/lib"
# The C and C++ run-time libraries must be the machine's own, since NVIDIA's and Python's use them too.
ldd "$pack"/bin/* | awk '$2 == "=>" && $1 !~ /^lib(c|m|mvec|resolv|stdc\+\+|gcc_s)\.so/ { print $3 }' | sort -u |
  xargs cp --target-directory "$pack/lib"
cp "$here/check.sh" "$here/run_tests.sh" "$here/../../benchmarks/gpu_beside_pytorch.py" "$pack"
cat "$here/../known_differences.txt" "$here/known_differences.txt" >"$pack/known_differences.txt"

tar --create --xz --file "$pack.tar.xz" --directory "$build" graphmill-gpu-checks
du --human-readable "$pack.tar.xz"
