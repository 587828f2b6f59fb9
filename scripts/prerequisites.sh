# Installs what the other scripts need, on Debian or Ubuntu. Sourced from the repository's root.

tools=${GPUTALLY_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/gputally-test-tools}
export GPUTALLY_TEST_TOOLS=$tools
mkdir -p "$tools"

die() {
    echo "$0: $*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "there is no sudo here; run this as root, then try again: $*"
    fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600 "$@"
}

# Fetches the package lists, once in a run.
apt_update() {
    [ -n "${apt_updated:-}" ] || apt_get update
    apt_updated=1
}

# apt_needs PACKAGE...: installs those that are missing.
apt_needs() {
    if ! command -v apt-get >/dev/null; then
        echo "$0: not Debian or Ubuntu, so install the likes of these yourself: $*" >&2
        return
    fi
    local package missing=()
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    if [ ${#missing[@]} -gt 0 ]; then
        apt_update
        apt_get install -y --no-install-recommends "${missing[@]}"
    fi
}

# pip_needs PACKAGE==VERSION...: installs them into $tools/venv.
pip_needs() {
    if [ ! -x "$tools/venv/bin/pip" ]; then
        apt_needs python3 python3-venv
        python3 -m venv "$tools/venv"
    fi
    "$tools/venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# conda_needs FOLDER PACKAGE=VERSION...: installs them from conda-forge into $tools/FOLDER, once.
conda_needs() {
    local prefix=$tools/$1
    shift
    [ ! -s "$prefix/conda-meta/history" ] || return 0
    command -v micromamba >/dev/null || die "micromamba is missing; it installs $*"
    micromamba create --yes --quiet --channel conda-forge --prefix "$prefix" "$@"
}

# npm_needs PACKAGE@VERSION...: installs them into $tools/node.
npm_needs() {
    command -v npm >/dev/null || apt_needs nodejs npm
    npm install --prefix "$tools/node" --save-exact --ignore-scripts --no-audit --no-fund \
        --prefer-offline --loglevel=error "$@"
}

# What building gputally and running its demo need: a C compiler, and a Vulkan driver for the CPU.
product_needs() {
    command -v cargo >/dev/null || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    command -v cargo >/dev/null || die "cargo is missing; install Rust from https://rustup.rs"
    apt_needs gcc libc6-dev libvulkan1 mesa-vulkan-drivers
}

# What building for Windows and running under Wine need.
wine_needs() {
    apt_needs wine wine64 gcc-mingw-w64-x86-64-win32 xvfb xauth libgl1-mesa-dri libglx-mesa0 libgl1
}
