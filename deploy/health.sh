#!/bin/sh
# Succeeds if the task whose --loopback-port is $1 answers gRPC's health check with SERVING. Run it as the task's user.
# Kubernetes' own gRPC probe has no TLS, and `graphmill status` fails when any task of the cluster is down.
set -eu

# A gRPC message is a flag, its length in four bytes, and a protobuf: none for the request, and "field 1 is 1" in reply.
reply=$(printf '\0\0\0\0\0' |
  curl --silent --show-error --max-time 4 --noproxy '*' --http2-prior-knowledge --data-binary @- \
    --header 'content-type: application/grpc' --header 'te: trailers' \
    "http://127.0.0.1:${1:?usage: $0 PORT}/grpc.health.v1.Health/Check" | od -An -tx1)
[ "$reply" = ' 00 00 00 00 02 08 01' ]
