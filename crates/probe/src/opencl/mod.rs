//! The OpenCL layer.
