# The real HIP and ROCr runtimes and hiprtc, from conda-forge, for tests on a simulated kernel driver.
if heavy; then
    apt_needs g++
    if [ ! -e "$tools/rocm/lib/libamdhip64.so.6" ]; then
        command -v micromamba >/dev/null || die "micromamba is missing; it installs ROCm's runtimes"
        micromamba create -q -y -c conda-forge -p "$tools/rocm" hip-runtime-amd=6.3.3
    fi
fi
