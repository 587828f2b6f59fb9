# OpenGL on the CPU, and what the clients of the GPUPerfAPI libraries are built and run with.
apt_needs libegl-dev libegl-mesa0 libgl-dev libgl1-mesa-dri libglx-mesa0 libx11-dev xvfb xauth \
    libvulkan-dev vulkan-validationlayers glslang-tools ocl-icd-opencl-dev pocl-opencl-icd binutils

if heavy; then
    apt_needs python3-renderdoc librenderdoc-dev libopengl-dev vulkan-tools util-linux
fi
