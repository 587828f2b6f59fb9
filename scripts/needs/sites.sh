# Stacks: a C++ compiler, Go's pprof, and each version of Python that is read, from conda-forge.
apt_needs g++ binutils
if heavy; then
    command -v go >/dev/null || apt_needs golang-go
    apt_needs libffi8 zlib1g
    for python in 3.9 3.10 3.11 3.12 3.13 3.14 3.14t; do
        [ ! -x "$tools/python-$python/bin/python" ] || continue
        command -v micromamba >/dev/null || die "micromamba is missing; it installs the Pythons"
        case $python in
        *t) package="python=${python%t}.*=*_cp${python/./}" ;;
        3.13 | 3.14) package="python=$python.*=*_cp${python/./}" ;;
        *) package="python=$python" ;;
        esac
        micromamba create -q -y --no-deps -c conda-forge -p "$tools/python-$python" "$package"
    done
fi
