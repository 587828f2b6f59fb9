//! What a context runs on, and the devices that there are.

use gputally_amd::Gpu;
use gputally_core::vendor::{AMD, INTEL, NVIDIA};
use gputally_core::{Error, Result};

use crate::Context;
use crate::gl::Current;
use crate::platform::{Flavour, Headless};

/// The device and driver behind a context.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// `GL_RENDERER`.
    pub name: String,
    /// `GL_VENDOR`.
    pub vendor: String,
    /// `GL_VERSION`.
    pub version: String,
    /// The vendor's PCI id, or 0 if it is not known.
    pub vendor_id: u32,
    /// The device's PCI id, or 0 if the driver does not tell it.
    pub device_id: u32,
    /// The UUID that Vulkan and CUDA have for the device.
    pub uuid: Option<[u8; 16]>,
    /// Whether the context is OpenGL ES.
    pub embedded: bool,
    /// Why there are no counters derived from the hardware's, if there are none.
    pub no_derived_counters: Option<String>,
    /// The chip, on AMD's own driver.
    #[doc(hidden)]
    pub amd: Option<Gpu>,
}

impl DeviceInfo {
    pub(crate) fn read(gl: Current, chip: Option<(Gpu, u32)>, lacks: Option<String>) -> Self {
        let [vendor, name, version] = gl.names();
        Self {
            vendor_id: vendor_id(&vendor),
            device_id: chip.as_ref().map_or(0, |(_, device)| *device),
            uuid: gl.device_uuid(),
            embedded: gl.features().is_embedded(),
            no_derived_counters: lacks,
            amd: chip.map(|(gpu, _)| gpu),
            name,
            vendor,
            version,
        }
    }

    /// What a context tells without being asked for its hardware's counters.
    #[doc(hidden)]
    pub fn of(gl: Current) -> Self {
        Self::read(gl, None, None)
    }

    /// Whether it is one of Mesa's, Google's or Windows' renderers on the CPU.
    #[doc(hidden)]
    pub fn is_software(&self) -> bool {
        let renderers = ["llvmpipe", "softpipe", "SwiftShader", "GDI Generic", "Basic Render"];
        renderers.iter().any(|name| self.name.contains(name))
    }
}

pub(crate) fn vendor_id(vendor: &str) -> u32 {
    let known = [
        ("AMD", AMD),
        ("ATI ", AMD),
        ("Advanced Micro Devices", AMD),
        ("NVIDIA", NVIDIA),
        ("Intel", INTEL),
    ];
    known.iter().find(|(start, _)| vendor.starts_with(start)).map_or(0, |(_, id)| *id)
}

/// A device, and what it counts through OpenGL or OpenGL ES.
#[doc(hidden)]
pub struct Listed {
    /// Its number for [`Headless::new`].
    pub index: usize,
    pub info: DeviceInfo,
    /// For catalogs and plans only: its context is gone.
    pub device: gputally_core::Device,
}

/// Each device that opens with no window, as OpenGL and then as OpenGL ES, or why it does not.
#[doc(hidden)]
pub fn devices() -> Result<Vec<Result<Listed>>> {
    let list = || {
        let both = |device| match [Flavour::Desktop, Flavour::Embedded].map(|it| look(device, it)) {
            [Err(error), Err(_)] => vec![Err(error)],
            listed => listed.into_iter().filter(Result::is_ok).collect(),
        };
        Ok((0..Headless::device_count()?).flat_map(both).collect())
    };
    // On a thread of its own, so that the caller's context stays current.
    let listed = std::thread::spawn(list).join();
    listed.unwrap_or_else(|_| Err(Error::Driver("listing the OpenGL devices failed".into())))
}

fn look(device: usize, flavour: Flavour) -> Result<Listed> {
    let _current = Headless::new(device, flavour)?;
    let context = Context::open()?;
    Ok(Listed { index: device, info: context.info().clone(), device: context.device().clone() })
}
