#!/usr/bin/env bash
# Installs the named tool sets into .tools/, each only when its recipe has changed.
# Usage: install.sh base npm hosts python masking postgres pgbouncer nginx curl chromium mcp-proxy catalog sqlite cargo-fuzz cargo-deny
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$root/.tools"
tools=$(cd "$root/.tools" && pwd -P)
export PATH="$tools/base/bin:$PATH"

# once SET RECIPE COMMAND...: runs COMMAND on an empty .tools/SET unless that already holds RECIPE.
once() {
  local folder=$tools/$1 recipe=$2
  shift 2
  [[ -f $folder/.recipe && $(<"$folder/.recipe") == "$recipe" ]] && return
  echo "Installing ${folder##*/} into .tools/"
  rm -rf "$folder"
  "$@"
  echo "$recipe" >"$folder/.recipe"
}

conda_packages() {
  local name=$1
  shift
  once "$name" "$*" conda_create "$tools/$name" "$@"
}

conda_create() {
  if ! command -v micromamba >/dev/null; then
    echo "The test tools come from conda-forge, through micromamba, which is not on your PATH." >&2
    echo "It is one file: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
  fi
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
}

# npm_install SET FOLDER: installs the packages that FOLDER pins.
npm_install() {
  mkdir "$tools/$1"
  cp "$root/$2"/package{,-lock}.json "$tools/$1"
  npm ci --prefix "$tools/$1" --ignore-scripts --no-audit --no-fund --loglevel error
}

hosts_install() {
  npm_install hosts tests/hosts
  # These two scripts link native binaries into place. OpenCode's also starts the program.
  node "$tools/hosts/node_modules/@anthropic-ai/claude-code/install.cjs"
  "$root/tests/scripts/isolate.sh" node "$tools/hosts/node_modules/opencode-ai/postinstall.mjs"
}

python_install() {
  uv venv --quiet --python "$tools/base/bin/python" "$tools/$1"
  uv pip install --quiet --python "$tools/$1/bin/python" --requirement "$root/$2"
}

# debian_packages PROGRAM PACKAGE...: for what conda-forge lacks.
debian_packages() {
  if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
    echo "The tests need \`$1\` on your PATH. Install it with your system's package manager." >&2
    exit 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

base=(nodejs=24 python=3.12 uv git shellcheck)
for set in "$@"; do
  case $set in
    base) conda_packages base "${base[@]}" ;;
    npm)
      once npm "$(cksum <"$root/tests/package-lock.json")" npm_install npm tests
      ln -sfn ../.tools/npm/node_modules "$root/tests/node_modules"
      ;;
    python) once python "${base[*]} $(cksum <"$root/tests/requirements.txt")" python_install python tests/requirements.txt ;;
    masking)
      once masking "${base[*]} $(cksum <"$root/tests/masking/requirements.txt")" \
        python_install masking tests/masking/requirements.txt
      ;;
    hosts) once hosts "$(cksum <"$root/tests/hosts/package-lock.json")" hosts_install ;;
    catalog)
      once catalog-npm "$(cksum <"$root/tests/catalog/package-lock.json")" npm_install catalog-npm tests/catalog
      once catalog-python "${base[*]} $(cksum <"$root/tests/catalog/requirements.txt")" \
        python_install catalog-python tests/catalog/requirements.txt
      ;;
    # The official SQLite server needs the first major version of the Python SDK.
    sqlite)
      once sqlite "${base[*]} $(cksum <"$root/tests/sqlite/requirements.txt")" \
        python_install sqlite tests/sqlite/requirements.txt
      ;;
    postgres) command -v initdb >/dev/null || conda_packages postgres postgresql=17 ;;
    nginx) command -v nginx >/dev/null || conda_packages nginx nginx=1 ;;
    curl) command -v curl >/dev/null || conda_packages curl curl ;;
    chromium) command -v chromium >/dev/null || debian_packages chromium fonts-dejavu-core ;;
    pgbouncer) PATH=$PATH:/usr/sbin command -v pgbouncer >/dev/null || debian_packages pgbouncer ;;
    mcp-proxy)
      once mcp-proxy 0.6.0 cargo install --quiet --locked --no-default-features --root "$tools/mcp-proxy" mcp-proxy@0.6.0
      ;;
    cargo-fuzz) once cargo-fuzz 0.13.2 cargo install --quiet --locked --debug --root "$tools/cargo-fuzz" cargo-fuzz@0.13.2 ;;
    cargo-deny) conda_packages cargo-deny cargo-deny=0.19 ;;
    *) echo "There is no tool set named $set." >&2 && exit 2 ;;
  esac
done
