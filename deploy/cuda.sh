#!/bin/sh
# Makes /usr/local/cuda, with nvcc, cuBLAS and cuDNN, out of NVIDIA's own wheels. It needs root and pip.
set -eu

cuda=/usr/local/cuda
if [ -e $cuda ]; then
  echo "$cuda is there already" >&2
  exit 1
fi
wheels=$(mktemp -d -p /usr/local)
trap 'rm -r "$wheels"' EXIT

pip install --no-cache-dir --no-deps --target "$wheels" \
  nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-nvrtc==13.0.88 \
  nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cuda-culibos==13.0.85 \
  nvidia-cublas==13.1.0.3 nvidia-cudnn-cu13==9.19.0.56
mv "$wheels/nvidia/cu13" $cuda
cp --archive --link "$wheels/nvidia/cudnn/." $cuda

# The names that nvcc and the linker look for.
ln -s lib $cuda/lib64
for file in "$cuda"/lib/*.so.*; do ln -sf "${file##*/}" "${file%.so.*}.so"; done
