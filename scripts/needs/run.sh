# The tests of `gputally run`.
apt_needs vulkan-tools vulkan-validationlayers xvfb xauth
