# From the root of a clone:
#   docker build -f deploy/Dockerfile -t graphmill .
#   docker build -f deploy/Dockerfile -t graphmill:cuda --build-arg DEVICE=cuda .
ARG BASE=debian:12-slim

# The container runtime brings NVIDIA's driver.
FROM $BASE AS toolkit
ARG DEVICE=cpu
COPY deploy/cuda.sh /
RUN case $DEVICE in \
      cpu) mkdir -p /usr/local/cuda/lib ;; \
      cuda) apt-get update && apt-get install --yes --no-install-recommends python3-pip && /cuda.sh ;; \
      *) echo "DEVICE is cpu or cuda, not $DEVICE" >&2 && false ;; \
    esac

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
