# Real libraries of AMD and NVIDIA kernels. The wheel is only unpacked, so PyTorch is not needed.

if [ ! -e "$tools/bitsandbytes/libbitsandbytes_rocm72.so" ]; then
    work=$(mktemp -d)
    pip_needs --no-deps --only-binary :all: --target "$work" bitsandbytes==0.50.2
    mkdir -p "$tools/bitsandbytes"
    for build in cuda126 cuda132 rocm72; do
        mv "$work/bitsandbytes/libbitsandbytes_$build.so" "$tools/bitsandbytes/"
    done
    rm -rf "$work"
fi
