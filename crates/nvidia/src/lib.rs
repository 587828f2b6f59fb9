//! NVIDIA's counters, through CUPTI.
