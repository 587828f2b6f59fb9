//! What differs between operating systems.

pub const LOADER: &str = if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" };
pub const LOADER_FIX: &str =
    if cfg!(windows) { "install the GPU's driver" } else { "apt install ocl-icd-libopencl1" };
pub const DRIVER_FIX: &str = if cfg!(windows) {
    "install the GPU's driver"
} else {
    "install the GPU's OpenCL driver, or pocl-opencl-icd for the CPU; in a container, NVIDIA's \
     needs OCL_ICD_FILENAMES=libnvidia-opencl.so.1"
};
