//! Occupancy of AMD and NVIDIA kernels, from numbers or binaries.
