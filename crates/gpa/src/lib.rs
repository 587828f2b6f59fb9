//! The C ABI of AMD's GPUPerfAPI, served by gputally.
