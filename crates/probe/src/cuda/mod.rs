//! The CUDA injection.
