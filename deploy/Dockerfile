# From the root of a clone:
#   docker build -f deploy/Dockerfile -t graphmill .
#   docker build -f deploy/Dockerfile -t graphmill:cuda --build-arg DEVICE=cuda .
ARG BASE=debian:12-slim
ARG DEVICE=cpu

FROM $BASE AS toolkit-cpu
RUN mkdir -p /usr/local/cuda/lib

# NVIDIA's own wheels, joined into the usual folder. The container runtime brings the driver.
FROM $BASE AS toolkit-cuda
RUN apt-get update && apt-get install --yes --no-install-recommends python3-pip
RUN pip install --no-cache-dir --no-deps --target /tmp/wheels \
      nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-nvrtc==13.0.88 \
      nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cuda-culibos==13.0.85 \
      nvidia-cublas==13.1.0.3 nvidia-cudnn-cu13==9.19.0.56 \
    && mv /tmp/wheels/nvidia/cu13 /usr/local/cuda \
    && cp -al /tmp/wheels/nvidia/cudnn/. /usr/local/cuda \
    && ln -s lib /usr/local/cuda/lib64 \
    && for file in /usr/local/cuda/lib/*.so.*; do ln -sf "${file##*/}" "${file%.so.*}.so"; done \
    && rm -r /tmp/wheels

FROM toolkit-$DEVICE AS toolkit

FROM toolkit AS build
ENV PATH=/usr/local/cuda/bin:$PATH
WORKDIR /src
COPY deploy/setup.sh deploy/
RUN deploy/setup.sh build package
COPY . .
RUN make package

FROM $BASE
COPY --from=toolkit /usr/local/cuda/lib /usr/local/cuda/lib
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    apt-get update \
    && apt-get install --yes --no-install-recommends /packages/*.deb curl \
    && rm -r /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home graphmill \
    && install -d -o graphmill -g graphmill /data
COPY deploy/health.sh /usr/local/bin/graphmill-health
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["graphmill"]
CMD ["serve"]
