# shellcheck shell=bash
export DEBIAN_FRONTEND=noninteractive

add_packages() { apt-get install -qqy --no-install-recommends "$@"; }

# Prints the highest version that a package's name has after the given start: 10.1 for amdrocm-hipfile10.1.
newest_version() {
  apt-cache pkgnames "$1" | sed "s/^$1//" | grep -xE '[0-9.]+' | sort -V | tail -n 1 ||
    { echo "apt has no package named $1VERSION" >&2 && return 1; }
}
