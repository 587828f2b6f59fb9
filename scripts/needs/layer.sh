# The Vulkan layer's tests: vkcube in a virtual display, a compute program of wgpu's, and Khronos's
# registry.
apt_needs vulkan-tools vulkan-validationlayers xvfb xauth
pip_needs wgpu==0.33.0 vulkan-object==1.4.366

# A CPU driver with the newest extensions, and headers for them.
if heavy && [ ! -e "$tools/lavapipe/include/vulkan" ]; then
    command -v micromamba >/dev/null || die "micromamba is missing; it installs a newer lavapipe"
    micromamba create -q -y -c conda-forge -p "$tools/lavapipe" mesa-lavapipe=26.2.3 \
        libvulkan-headers=1.4.341.0
fi
