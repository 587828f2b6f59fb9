//! What is known of a device.

use gputally_core::{Catalog, Result};

use crate::backend;
use crate::cl::{Device, Object, Table};

const TYPE: u32 = 0x1000;
const VENDOR_ID: u32 = 0x1001;
const COMPUTE_UNITS: u32 = 0x1002;
const CLOCK_MHZ: u32 = 0x100c;
const NAME: u32 = 0x102b;
const DRIVER_VERSION: u32 = 0x102d;
const UUID: u32 = 0x106a;
const PLATFORM_NAME: u32 = 0x0902;
const NVIDIA_CAPABILITY_MAJOR: u32 = 0x4000;
const NVIDIA_CAPABILITY_MINOR: u32 = 0x4001;
const AMD_BOARD_NAME: u32 = 0x4038;
const TYPE_GPU: u64 = 4;

/// An OpenCL device and its driver.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The product's name.
    pub name: String,
    /// The platform's name and the driver's version.
    pub driver: String,
    /// The PCI vendor id.
    pub vendor_id: u32,
    /// The same as under CUDA and Vulkan, where the driver has `cl_khr_device_uuid`.
    pub uuid: Option<[u8; 16]>,
    /// The architecture, such as `sm_90` or `gfx90a:xnack-`, where the driver names it.
    pub arch: Option<String>,
    /// Whether it is a GPU.
    pub is_gpu: bool,
    /// Its SMs, compute units or cores.
    pub compute_units: Option<u32>,
    /// Their highest clock.
    pub clock_hz: Option<u64>,
}

impl DeviceInfo {
    /// Asks the driver. A question of an extension that it lacks just fails.
    #[doc(hidden)]
    pub fn read(device: Object<Device>) -> Result<Self> {
        let count = |name| device.value::<u32>(name).ok().filter(|&count| count > 0);
        let name = device.text(NAME)?;
        let platform = device.platform()?.text(PLATFORM_NAME)?;
        // AMD's driver gives the architecture as the name, and the product's name apart.
        let (arch, board) =
            match (count(NVIDIA_CAPABILITY_MAJOR), device.value::<u32>(NVIDIA_CAPABILITY_MINOR)) {
                (Some(major), Ok(minor)) => (Some(format!("sm_{major}{minor}")), None),
                _ if name.starts_with("gfx") => {
                    (Some(name.clone()), device.text(AMD_BOARD_NAME).ok())
                }
                _ => (None, None),
            };
        Ok(Self {
            name: board.filter(|board| !board.is_empty()).unwrap_or(name),
            driver: format!("{platform} {}", device.text(DRIVER_VERSION)?),
            vendor_id: device.value(VENDOR_ID)?,
            uuid: device.value(UUID).ok().filter(|uuid| *uuid != [0; 16]),
            arch,
            is_gpu: device.value::<u64>(TYPE)? & TYPE_GPU != 0,
            compute_units: count(COMPUTE_UNITS),
            clock_hz: count(CLOCK_MHZ).map(|mhz| u64::from(mhz) * 1_000_000),
        })
    }
}

/// A device with the counters of its discrete samples.
#[doc(hidden)]
pub struct Listed {
    pub info: DeviceInfo,
    pub catalog: Catalog,
}

/// Every device of every platform. With no loader or no driver, the error has the fix.
#[doc(hidden)]
pub fn devices() -> Result<Vec<Listed>> {
    let listed =
        |device| Ok(Listed { info: DeviceInfo::read(device)?, catalog: backend::catalog() });
    Object::all(Table::system()?)?.into_iter().map(listed).collect()
}
