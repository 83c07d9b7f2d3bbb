#!/bin/sh
# Installs the Debian packages that are missing for each purpose named: setup.sh [build] [package] [lint] [sanitizers] [browser] [datasets] [acceptance]
# With none named, it is build. Needs root or sudo only if something is missing.
set -eu

packages_for() {
  case $1 in
    build)
      # gRPC's CMake package refuses to load without its plug-ins, though we use none.
      echo g++ make cmake ninja-build ccache python3 \
        libgrpc++-dev protobuf-compiler-grpc protobuf-compiler libprotobuf-dev libabsl-dev libre2-dev \
        libeigen3-dev librandom123-dev libcli11-dev libspdlog-dev nlohmann-json3-dev libgtest-dev libgmock-dev \
        libbenchmark-dev zlib1g-dev libisal-dev libleveldb-dev libfarmhash-dev \
        prometheus-cpp-dev libcivetweb-dev libssl-dev libfaketime iproute2 netbase
      ;;
    package) echo dpkg-dev file ;;
    lint) echo git clang-format clang-tidy libclang-rt-dev shellcheck python3-venv ;;
    sanitizers) echo clang libclang-rt-dev lld llvm ;;
    browser) echo chromium ;;
    datasets) echo dataset-fashion-mnist ;;
    acceptance) echo iproute2 python3-venv ;;
    *)
      echo "usage: $0 [build] [package] [lint] [sanitizers] [browser] [datasets] [acceptance]" >&2
      return 2
      ;;
  esac
}

[ $# -gt 0 ] || set -- build
wanted=
for purpose; do
  wanted="$wanted $(packages_for "$purpose")"
done

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian. Going on as if the equivalents of these packages were installed:$wanted" >&2
  exit 0
fi

installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | tr '\n' ' ')
set --
for package in $wanted; do
  case " $installed" in
    *" $package "*) ;;
    *) set -- "$@" "$package" ;;
  esac
done
[ $# -gt 0 ] || exit 0

if [ "$(id -u)" = 0 ]; then
  as_root=
elif command -v sudo >/dev/null; then
  as_root=sudo
else
  echo "There is no sudo here. As root, run: apt-get update && apt-get install $*" >&2
  exit 1
fi
echo "Installing $*"
# An unrelated source that cannot be reached must not stop us. If Debian's own cannot, the install says so.
$as_root apt-get -qq update || true
$as_root env DEBIAN_FRONTEND=noninteractive \
  apt-get -q -o DPkg::Lock::Timeout=120 install --yes --no-install-recommends "$@"
