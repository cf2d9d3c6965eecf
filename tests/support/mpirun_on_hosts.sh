#!/usr/bin/env bash
# Usage: mpirun_on_hosts.sh MPIRUN COUNT PROGRAM...
# Starts one rank on each of COUNT "hosts" that are all this machine. In place of ssh, mpirun calls this script, which
# starts that host's daemon here. Open MPI then knows of no two ranks that can share memory, and they talk by TCP on
# loopback, as they would between real hosts.
set -euo pipefail

if [[ $1 == --as-ssh ]]; then
  # The daemons have one host name, so they would clash in one temporary folder.
  TMPDIR=$(mktemp -d)
  export TMPDIR
  trap 'rm -rf "$TMPDIR"' EXIT
  sh -c "${*:3}"
  exit
fi

hosts=$(seq --separator=, --format=127.0.0.%g 2 $(($2 + 1)))
# mpirun splits its agent at spaces, so that is found on the path.
PATH=$(dirname "$(realpath "${BASH_SOURCE[0]}")"):$PATH
exec "$1" --allow-run-as-root --host "$hosts" -np "$2" --bind-to none --leave-session-attached \
  --mca plm_rsh_agent "mpirun_on_hosts.sh --as-ssh" --mca plm_rsh_no_tree_spawn 1 --mca rtc ^hwloc \
  --mca oob_tcp_if_include lo --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo "${@:3}"
