# An OpenCL driver for the CPU, a real program, and the CUDA toolkit's loader, which has no layers.

apt_needs pocl-opencl-icd ocl-icd-opencl-dev opencl-c-headers clpeak
[ -e "$tools/cuda-opencl-loader/nvidia/cuda_opencl/lib/libOpenCL.so.1" ] ||
    pip_needs --no-deps --upgrade --target "$tools/cuda-opencl-loader" nvidia-cuda-opencl-cu12==12.9.19
