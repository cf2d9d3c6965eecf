#!/usr/bin/env bash
# Installs what is missing, builds shardlab, and trains Llama-2-7B's miniature on eight emulated cards under mpirun.
# Without apt or root, the compiler and the libraries come from conda-forge.
# Arguments go to `shardlab run`: try --set plan.zero=0.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/common.sh

build shardlab

# Open MPI refuses more ranks than cores, and root, unless it is told.
command=(mpirun --oversubscribe)
((EUID != 0)) || command+=(--allow-run-as-root)
command+=(-np 8 build/shardlab run llama2-7b-zero3 "$@")
say "${command[*]}"
exec "${command[@]}"
