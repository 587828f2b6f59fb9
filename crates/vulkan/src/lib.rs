//! Counter sessions for Vulkan.
