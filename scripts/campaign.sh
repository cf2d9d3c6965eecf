#!/usr/bin/env bash
# Draws jobs, faults and policies from seeds, and holds their runs to what docs/tasks/recovery.md promises.
#   scripts/campaign.sh                               the whole campaign, as that page reports it
#   scripts/campaign.sh runs FIRST[-LAST] [RANKS]     runs that are broken off and resumed, beside unbroken ones
#   scripts/campaign.sh storage FIRST[-LAST] [RANKS]  a storage fault at every call on the checkpoints
#   scripts/campaign.sh kills COUNT [FIRST]           kill -9 of real processes
#   scripts/campaign.sh planted                       plants bugs in a copy of the tree, and expects to find each
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/common.sh

# Checkpoints by the hundred thousand are quicker in memory.
[[ -n ${TMPDIR:-} || ! -w /dev/shm ]] || export TMPDIR=/dev/shm

# seeds PART RANGE [RANKS]
seeds() {
  local launcher=()
  [[ ${3:-1} == 1 ]] || launcher=(mpirun --oversubscribe --allow-run-as-root -np "$3")
  say "Campaign: $*"
  "${launcher[@]}" build/tests/campaign/campaign "$1" "$2"
}

# It keeps the options of a build/ that is already there.
build_campaign() {
  if [[ -e build/CMakeCache.txt ]]; then
    install_build_tools
    cmake --build build --target campaign shardlab >&2
  else
    build campaign
    build shardlab
  fi
}

case ${1:-all}:$# in
  runs:[23] | storage:[23]) build_campaign && seeds "$@" ;;
  kills:[23]) build_campaign && python3 -B scripts/kill_runs.py "${@:2}" ;;
  planted:1) install_build_tools && python3 -B scripts/plant_bugs.py ;;
  all:0)
    build_campaign
    status=0
    seeds runs 0-17999 || status=1
    seeds runs 18000-19499 2 || status=1
    seeds runs 19500-19999 3 || status=1
    seeds storage 0-3 || status=1
    seeds storage 0 2 || status=1
    python3 -B scripts/kill_runs.py 300 || status=1
    exit $status
    ;;
  *) sed -n '3,7s/^# */usage: /p' scripts/campaign.sh >&2 && exit 2 ;;
esac
