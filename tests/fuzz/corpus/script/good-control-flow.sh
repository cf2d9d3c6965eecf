#!/bin/bash
# shellcheck disable=SC2003,SC2006,SC2086,SC2162,SC2219 # written as launch scripts are
declare -a ARGS=(--seq-length "${SEQ:-4096}" 'a b')
launch() {
  local n=$(($1 * 2 + ${#ARGS[@]} % 3))
  shift 1
  torchrun --nproc_per_node $n "$@" "${ARGS[@]:1}" 2>&1 | tee "$(dirname $0)/log"
}
for size in 1 2; do let total+=size; done
if [ -z "$X" ] && [[ $total -gt 2 ]]; then X=${X/a/b}; elif false; then exit 1; else unset X; fi
case $total in 1 | 2) A=${0%.sh} ;; *) A=`expr 4 / 2` ;; esac
while read line; do echo $line; done <<END
one $A
END
(cd ..; eval "B=$A") || true
launch 4 train.py
