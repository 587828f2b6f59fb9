# The Windows build's tests, whose C clients are built with Vulkan's headers and a shader.
if heavy; then
    wine_needs
    apt_needs libvulkan-dev glslang-tools
fi
