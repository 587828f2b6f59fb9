# The tests of `gputally run`.
apt_needs python3 vulkan-tools vulkan-validationlayers xvfb xauth
pip_needs wgpu==0.33.0
if heavy; then
    apt_needs openmpi-bin
fi
