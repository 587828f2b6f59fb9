# NVIDIA's own CUPTI, oldest and newest, whose catalogs and headers need no GPU.

apt_needs g++ unzip
pip_needs pip

# unpack_wheels FOLDER INSIDE WHEEL...: puts their folder INSIDE at $tools/cupti/FOLDER.
unpack_wheels() {
    local target=$tools/cupti/$1 inside=$2 scratch
    shift 2
    [ ! -d "$target" ] || return 0
    mkdir -p "$tools/cupti"
    scratch=$(mktemp -d -p "$tools/cupti")
    "$tools/venv/bin/pip" download --quiet --disable-pip-version-check --no-deps -d "$scratch" "$@"
    unzip -qo "$scratch/*.whl" -d "$scratch"
    mv "$scratch/$inside" "$target"
    rm -r "$scratch"
}

unpack_wheels 12.6 nvidia/cuda_cupti nvidia-cuda-cupti-cu12==12.6.80
unpack_wheels 13.0 nvidia/cu13 nvidia-cuda-cupti==13.0.85
unpack_wheels 13.5 nvidia/cu13 nvidia-cuda-cupti==13.5.76
unpack_wheels cuda nvidia/cu13 nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-nvtx==13.0.85
