//! GPU performance counter sessions for CUDA, Vulkan, OpenGL and OpenCL.
