# The tests of `gputally run`.
apt_needs python3 vulkan-tools vulkan-validationlayers xvfb xauth
