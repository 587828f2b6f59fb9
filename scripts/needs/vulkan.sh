# The Vulkan library's tests: validation, headers for the test layer, and the shader compiler.
apt_needs vulkan-validationlayers libvulkan-dev glslang-tools
