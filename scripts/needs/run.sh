# The tests of `gputally run`.
apt_needs python3 vulkan-tools vulkan-validationlayers xvfb xauth
if heavy; then
    apt_needs openmpi-bin
fi
