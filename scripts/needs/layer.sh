# The Vulkan layer's tests: vkcube in a virtual display, and a compute program of wgpu's.
apt_needs vulkan-tools vulkan-validationlayers xvfb xauth
pip_needs wgpu==0.33.0
