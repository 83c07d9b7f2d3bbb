#!/bin/bash
# Gets graphmill as a user would, in each way named, and uses it outside the checkout: check.sh BUILD_FOLDER WAY...
#
#   install     cmake --install, to a folder that is then moved
#   neighbours  the installed library, in one process with another user of protobuf, and with a GPU plug-in
#   module      the Python module's tests
#   archive     what `make package` wrote
#   deb         the same. It installs the package on this system and removes it again, so it needs root
#   fetch       FetchContent, from a git URL of this checkout's last commit
#   wheel       pip install of a wheel, in a new virtual environment
#   git         pip install of the git URL, in another
#   tensorflow  the installed library, in one process with TensorFlow
#
# `make test` runs the first three. The last three need TensorFlow in the Python that PYTHON names.
set -euo pipefail

if (($# < 2)); then
  sed -n '2,/^set/s/^# \?//p' "$0" >&2
  exit 2
fi
root=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$1")
python=$(command -v "${PYTHON:-python3}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Runs a command, whose standard output must be this text.
expect() {
  local output
  output=$("${@:2}")
  diff <(echo "$1") - <<<"$output"
}

# Builds a copy of one of the projects beside this script, with these arguments for CMake.
build_project() {
  cp -r "$root/tests/package/$1" .
  cmake -S "$1" -B "$1/build" -G Ninja --log-level=WARNING "${@:2}"
  cmake --build "$1/build"
}

hello() {
  build_project hello "$@"
  expect "5 [2 4] /job:worker/task:2
NOT_FOUND: The cluster has no /job:ps/task:0" hello/build/hello
}

install_and_move() {
  cmake --install "$build" --prefix elsewhere >/dev/null
  mv elsewhere "$prefix"
}

# Installs what pip's arguments name, and runs the module's tests and the README's first Python program.
pip_install() {
  "$python" -m venv venv
  venv/bin/pip install --quiet "$@"
  venv/bin/python "$root/tests/python/test_module.py"
  "$python" -c 'import site; print(*site.getsitepackages(), sep="\n")' >"$(echo venv/lib/*/site-packages)/tensorflow.pth"
  # shellcheck disable=SC2016 # The backquotes are Markdown's.
  sed -n '/^```python/,/^```$/{/^```$/q;/^```/!p}' "$root/README.md" >program.py
  expect 5.0 venv/bin/graphmill up --workers 3 -- venv/bin/python program.py
}

check_install() {
  install_and_move
  hello -DCMAKE_PREFIX_PATH="$prefix"
  nm --dynamic --defined-only --demangle "$prefix/lib/libgraphmill.so" >exports
  # Whatever is not in namespace graphmill itself, or in one that the public headers use.
  expect "" sed -E '/^\w+ \w (.* )?graphmill::(internal::|operators::)?([A-Z]|operator)/d' exports
}

check_neighbours() {
  install_and_move
  build_project neighbours -DCMAKE_PREFIX_PATH="$prefix"
  # By its bare name, it is sought as the CUDA one is.
  cp "$build/lib/libgraphmill_stand_in.so" "$prefix/lib/libplugin.so"
  export GRAPHMILL_GPU_PLUGIN=libplugin.so
  expect '81 author: "me" 3' neighbours/build/beside_protobuf
  "$prefix/bin/graphmill" up --workers 1 -- "$prefix/bin/graphmill" status | grep -q GPU:1
}

check_module() {
  cp -r "$root/python/graphmill" .
  cmake --install "$build" --prefix graphmill --component command >/dev/null
  PYTHONPATH=$PWD "$python" "$root/tests/python/test_module.py"
}

check_archive() {
  mkdir "$prefix"
  tar --extract --file "$build"/packages/graphmill-*.tar.gz --strip-components 1 --directory "$prefix"
  hello -DCMAKE_PREFIX_PATH="$prefix"
}

check_deb() {
  if [[ -e /usr/bin/graphmill ]]; then
    echo "graphmill is installed on this system, and would be replaced" >&2
    return 1
  fi
  trap 'apt-get -qq purge --yes graphmill' EXIT
  apt-get -qq install --yes "$build"/packages/graphmill_*.deb
  hello
}

check_fetch() {
  hello -DGRAPHMILL_URL="file://$root" -DGRAPHMILL_TAG="$(git -C "$root" rev-parse HEAD)"
  grep -q -e '-O2 .*worker/worker.cc' hello/build/compile_commands.json # Though the user named no build type.
}

check_wheel() {
  "$python" -m pip wheel --quiet --no-deps "$root"
  pip_install ./graphmill-*.whl
}

check_git() {
  pip_install "git+file://$root@$(git -C "$root" rev-parse HEAD)"
}

check_tensorflow() {
  install_and_move
  tensorflow=$("$python" -c 'import importlib.util as u; print(*u.find_spec("tensorflow").submodule_search_locations)')
  build_project neighbours -DCMAKE_PREFIX_PATH="$prefix" -DTENSORFLOW="$tensorflow"
  expect "81 1" neighbours/build/beside_tensorflow
  for order in before after; do
    expect "81.0 81.0" "$python" neighbours/beside_tensorflow.py neighbours/build/libstep.so $order
  done
}

for way in "${@:2}"; do
  mkdir "$scratch/$way"
  prefix="$scratch/$way/a prefix"
  (
    cd "$scratch/$way"
    "check_$way"
  )
  echo "passed: $way"
done
