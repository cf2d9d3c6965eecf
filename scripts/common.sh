# shellcheck shell=bash
# Sourced by the other scripts, in the repository's root.

readonly BUILD_PACKAGES=(
  cmake g++ ninja-build python3 openmpi-bin libopenmpi-dev libboost-dev libboost-program-options-dev libeigen3-dev
  libfmt-dev libicu-dev libspdlog-dev libyaml-cpp-dev nlohmann-json3-dev libgtest-dev libgmock-dev libre2-dev
  zlib1g-dev pkgconf
)
readonly CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/shardlab

say() { echo "==> $*" >&2; }

missing_packages() {
  local package
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || echo "$package"
  done
}

# sudo may ask for a password.
can_be_root() { ((EUID == 0)) || { command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo -v; }; }; }

# Installs those of the named Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu, so nothing is installed. You need the equivalents of: $*"
    return
  fi
  local missing as_root=()
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  if ! can_be_root; then
    say "Packages are missing and you are not root. As root, run: apt-get update && apt-get install ${missing[*]}"
    return 1
  fi
  ((EUID == 0)) || as_root=(sudo)
  say "Installing the missing packages: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Whether apt has the build's packages, new enough, and they are installed or may be. Debian 12 brought glibc 2.36.
apt_serves() {
  command -v dpkg-query >/dev/null && command -v apt-get >/dev/null &&
    dpkg --compare-versions "$(dpkg-query --show --showformat='${Version}\n' libc6 | head -n 1)" ge 2.36 &&
    { [[ -z $(missing_packages "${BUILD_PACKAGES[@]}") ]] || can_be_root; }
}

# An activated shell has these as functions, and names the program in a variable.
conda_program() { command -v micromamba || command -v "${MAMBA_EXE:-mamba}" || command -v "${CONDA_EXE:-conda}"; }

# use_conda_environment FILE makes the environment of that file in the cache, once, and puts it first on the path.
use_conda_environment() {
  local program
  if ! program=$(conda_program); then
    say "This needs micromamba, mamba or conda, none of which needs root. docs/tasks/install.md says where to get one."
    return 1
  fi
  CONDA_PREFIX=$CACHE/conda-$(sha256sum <"$1" | cut -c 1-12)
  if [[ ! -e $CONDA_PREFIX/is-complete ]]; then
    say "Fetching the packages of $1 from conda-forge into $CONDA_PREFIX"
    rm -rf "$CONDA_PREFIX"
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$program" env create --prefix "$CONDA_PREFIX" --file "$1" >&2
    touch "$CONDA_PREFIX/is-complete"
  fi
  export CONDA_PREFIX PATH=$CONDA_PREFIX/bin:$PATH CMAKE_PREFIX_PATH=$CONDA_PREFIX
  CC=$CONDA_PREFIX/bin/$(uname -m)-conda-linux-gnu-gcc CXX=$CONDA_PREFIX/bin/$(uname -m)-conda-linux-gnu-g++
  export CC CXX
}

# Gets the compiler and the libraries from apt where it serves, and else from conda-forge. SHARDLAB_PACKAGES chooses.
install_build_tools() {
  if [[ -z ${SHARDLAB_PACKAGES:-} ]]; then
    if apt_serves; then
      SHARDLAB_PACKAGES=apt
    elif conda_program >/dev/null; then
      SHARDLAB_PACKAGES=conda
    else
      say "apt cannot give this host the build's packages, and there is no micromamba, mamba or conda to fetch them"
      say "without root. docs/tasks/install.md says where to get one. Trying the compiler and libraries that are here."
      SHARDLAB_PACKAGES=none
    fi
  fi
  case $SHARDLAB_PACKAGES in
    apt) install_packages "${BUILD_PACKAGES[@]}" ;;
    conda) use_conda_environment environment.yml ;;
    none) ;;
    *) say "SHARDLAB_PACKAGES=$SHARDLAB_PACKAGES: expected apt, conda or none" && return 2 ;;
  esac
}

# python_environment NAME REQUIREMENTS prints the folder of a virtual environment in the cache that has them.
python_environment() {
  local folder=$CACHE/$1
  if ! cmp -s "$2" "$folder/requirements.txt"; then
    say "Installing the Python packages of $2"
    { python3 -m venv --clear "$folder" && "$folder/bin/pip" install --quiet --disable-pip-version-check -r "$2" &&
      cp "$2" "$folder/requirements.txt"; } >&2 || return 1
  fi
  echo "$folder"
}

# Sets PYTHON_OPTIONS, with which cmake builds the Python package too, and TEST_PYTHON, which can then import it.
prepare_python() {
  install_build_tools
  [[ $SHARDLAB_PACKAGES != apt ]] || install_packages python3-dev python3-venv
  TEST_PYTHON=$(python_environment "tests-$SHARDLAB_PACKAGES" tests/python/requirements.txt)/bin/python
  # shellcheck disable=SC2034  # the calling script reads it
  PYTHON_OPTIONS=(-DSHARDLAB_PYTHON=ON "-DPython_EXECUTABLE=$TEST_PYTHON")
}

# Builds one target into build/. Further arguments go to cmake.
build() {
  install_build_tools
  say "Building $1 in build/. The first time takes some minutes"
  # Only a caller that has prepared Python asks for it, since an earlier one's environment may be gone.
  local options=(-DSHARDLAB_PYTHON=OFF)
  [[ $SHARDLAB_PACKAGES != conda ]] || options+=("-DCMAKE_CXX_COMPILER=$CXX")
  # Unlike -G, the variable gives way to the generator of a build/ that already exists.
  CMAKE_GENERATOR=Ninja cmake -S . -B build --log-level=WARNING "${options[@]}" "${@:2}" >&2
  NINJA_STATUS='[%p, %f of %t, %e s] ' \
    cmake --build build --target "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
}
