//! Counter sessions for OpenCL.
