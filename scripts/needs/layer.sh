# The Vulkan layer's tests: vkcube in a virtual display, a compute program of wgpu's, and Khronos's
# registry.
apt_needs vulkan-tools vulkan-validationlayers xvfb xauth
pip_needs wgpu==0.33.0 vulkan-object==1.4.366
