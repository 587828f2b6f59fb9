//! Counter sessions for CUDA.
