#!/bin/bash
# Runs a command with a cluster of one task on each node: sbatch --nodes 4 deploy/slurm.sh python train.py
#
# The command runs on the first node, with GRAPHMILL_TARGET set, and the job ends with it. The last PS nodes are the ps
# tasks, and the others the workers. The working folder must be on all nodes, and is the one that graphs can touch.
#SBATCH --job-name graphmill
#SBATCH --ntasks-per-node 1
#SBATCH --exclusive
set -euo pipefail

ps=${PS:-0}
port=${PORT:-2222}
loopback_port=$((port + 1))
mapfile -t nodes < <(scontrol show hostnames "${SLURM_JOB_NODELIST:?Submit this with sbatch}")
workers=$((${#nodes[@]} - ps))
if (($# == 0 || ps < 0 || workers < 1)); then
  echo "usage: [PS=N] [PORT=N] sbatch --nodes N slurm.sh COMMAND..., with more nodes than ps tasks" >&2
  exit 2
fi

addresses() {
  local IFS=, quoted=("${@/#/\"}")
  echo "[${quoted[*]/%/:$port\"}]"
}
cluster="{\"worker\": $(addresses "${nodes[@]:0:workers}"), \"ps\": $(addresses "${nodes[@]:workers}")}"

# Each job has an authority of its own. sbcast carries the tasks' key to the nodes, so it is never on a shared disk.
certs=$(mktemp -d)
tls=/tmp/graphmill-$SLURM_JOB_ID-${certs##*.}
finish() {
  [[ -z ${tasks:-} ]] || scancel --signal TERM "$SLURM_JOB_ID"
  wait
  rm -rf "$certs"
}
trap finish EXIT
graphmill certs "$certs" --cluster "$cluster" >/dev/null
srun mkdir -m 700 "$tls"
for file in "$certs"/task/*; do sbcast "$file" "$tls/${file##*/}"; done

# Each task writes a line to standard output once it listens.
# shellcheck disable=SC2016 # Each node's shell expands these.
exec {listening}< <(srun --kill-on-bad-exit --cpu-bind none bash -c '
  index=$SLURM_NODEID job=worker
  if ((index >= $1)); then index=$((index - $1)) job=ps; fi
  exec graphmill serve --job $job --task $index --ready-fd 3 "${@:2}" 3>&1 >&2' \
  task "$workers" --cluster "$cluster" --tls "$tls" --data-dir "$PWD" --loopback-port "$loopback_port")
tasks=$!
for _ in "${nodes[@]}"; do read -r -u "$listening"; done
srun --overlap rm -r "$tls" # They have read it, and a job that is cancelled could not do this later.

GRAPHMILL_TARGET=grpc://127.0.0.1:$loopback_port "$@"
