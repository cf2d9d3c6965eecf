#!/usr/bin/env bash
# Builds into dist/ one wheel for this CPU, which serves Python 3.10 and later on any Linux with glibc 2.28, and tries it.
# It needs micromamba, mamba or conda, and no root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/common.sh

readonly WORK=$PWD/build-wheel
# nanobind's modules serve later versions only from 3.12 on, so the wheel holds one for each of these.
readonly PYTHONS=(3.10 3.11 3.12)
PLATFORM=manylinux_2_28_$(uname -m)

# Prints the path of that version of Python.
python_of() (
  echo "{channels: [conda-forge, nodefaults], dependencies: [python=$1, pip]}" >"$WORK/python-$1.yml"
  use_conda_environment "$WORK/python-$1.yml" && echo "$CONDA_PREFIX/bin/python"
)

rm -rf "$WORK/wheels"
mkdir -p "$WORK/wheels"
sed "s/sysroot_linux-64/sysroot_linux-$(uname -m | sed s/x86_64/64/)/" scripts/wheel-environment.yml >"$WORK/tools.yml"
use_conda_environment "$WORK/tools.yml"
"$(python_of 3.12)" -m venv "$WORK/tools"
"$WORK/tools/bin/pip" install --quiet --disable-pip-version-check auditwheel wheel
# One copy serves each Python, since scikit-build-core starts afresh whenever its own folder changes.
"$(python_of 3.10)" -m pip install --quiet --disable-pip-version-check --upgrade --target "$WORK/backend" \
  scikit-build-core 'nanobind>=3.1,<4'
PATH=$PATH:$WORK/tools/bin

# They share a build folder, so only the module is compiled again.
for version in "${PYTHONS[@]}"; do
  say "Building for Python $version"
  PYTHONPATH=$WORK/backend "$(python_of "$version")" -m pip wheel . --verbose --no-build-isolation \
    --disable-pip-version-check --wheel-dir "$WORK/wheels/$version" \
    --config-settings build-dir="$WORK/build" --config-settings cmake.define.SHARDLAB_PORTABLE=ON >&2
  wheel unpack "$WORK/wheels/$version"/*.whl --dest "$WORK/wheels/$version" >&2
done

say "Joining the modules, and adding the libraries that they need"
joined=("$WORK/wheels/${PYTHONS[0]}"/shardlab-*/)
for version in "${PYTHONS[@]:1}"; do cp "$WORK/wheels/$version"/shardlab-*/shardlab/_core.*.so "${joined[0]}/shardlab/"; done
wheel pack "${joined[0]}" --dest-dir "$WORK/wheels" >&2
wheel tags --remove --abi-tag abi3 "$WORK/wheels"/*.whl >&2
rm -f dist/shardlab-*"$(uname -m)".whl
auditwheel repair --plat "$PLATFORM" --only-plat --wheel-dir dist "$WORK/wheels"/*.whl >&2
built=(dist/shardlab-*"$PLATFORM".whl)
auditwheel show "${built[0]}" >&2

for version in "${PYTHONS[@]}"; do
  say "Trying it under Python $version"
  "$(python_of "$version")" -m venv --clear "$WORK/trial"
  "$WORK/trial/bin/pip" install --quiet --disable-pip-version-check --no-index "${built[0]}"
  SHARDLAB=$WORK/trial/bin/shardlab PYTHONPATH=tests/cli:tests/python \
    "$WORK/trial/bin/python" -B -m unittest installed_test
done
say "Built ${built[0]}"
