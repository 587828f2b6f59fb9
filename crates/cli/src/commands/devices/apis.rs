//! Each API's devices, in one form.

use gputally_core::backend::{Backend, Collector, StreamSource};
use gputally_core::{Catalog, Device, Error, Plan, Result, SampleType, Settings, Source, vendor};
use gputally_opengl::Flavour;
use gputally_vulkan::{Adapter, Options, System};

use crate::platform::{self, Direct3dDevice};

const HIP_LACKS: &str = "under ROCm, gputally counts one launch at a time: use `run --exact`";
const OPENCL_LACKS: &str = "OpenCL has none: count a GPU through CUDA or Vulkan";

/// In the order of preference, for a GPU that has several.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Api {
    Cuda,
    Hip,
    Vulkan,
    OpenGl,
    D3d12,
    D3d11,
    OpenCl,
}

/// A device that is open for its catalogs and plans.
pub struct Opened {
    /// Such as `vulkan:0`.
    pub id: String,
    pub name: String,
    pub device: Device,
    pub(super) api: Api,
    pub driver: String,
    /// 0 for a discrete GPU, 1 for any other, 2 for the CPU.
    pub(super) rank: u8,
    /// What gives its discrete samples hardware counters, or why nothing does.
    pub hardware: Result<&'static str, String>,
    pub origin: Origin,
}

/// What opens a device again, to do work on it.
pub enum Origin {
    Hip(Box<gputally_rocm::Gpu>),
    Vulkan(Adapter),
    OpenGl(usize, Flavour),
    Other,
}

impl Opened {
    pub fn is_gpu(&self) -> bool {
        self.rank < 2
    }
}

impl Api {
    pub const ALL: [Self; 7] =
        [Self::Cuda, Self::Hip, Self::Vulkan, Self::OpenGl, Self::D3d12, Self::D3d11, Self::OpenCl];

    /// Those that this operating system has.
    pub fn present() -> Vec<Self> {
        let is_here = |api: &Self| match api {
            Self::D3d12 | Self::D3d11 => platform::HAS_DIRECT3D,
            Self::Hip => cfg!(target_os = "linux"),
            _ => true,
        };
        Self::ALL.into_iter().filter(is_here).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Vulkan => "vulkan",
            Self::OpenGl => "opengl",
            Self::D3d12 => "d3d12",
            Self::D3d11 => "d3d11",
            Self::OpenCl => "opencl",
        }
    }

    /// Each device, or why it does not open; or else why there are none.
    pub fn devices(self) -> Vec<Result<Opened, String>> {
        let listed = match self {
            Self::Cuda => cuda(),
            Self::Hip => hip(),
            Self::Vulkan => System::adapters().map(|all| all.into_iter().map(vulkan).collect()),
            Self::OpenGl => gputally_opengl::devices()
                .map(|all| all.into_iter().map(|it| it.map(opengl)).collect()),
            Self::D3d12 => direct3d(self, 12),
            Self::D3d11 => direct3d(self, 11),
            Self::OpenCl => {
                gputally_opencl::devices().map(|all| all.into_iter().map(opencl).map(Ok).collect())
            }
        };
        let numbered = |(index, found): (usize, Result<Opened>)| {
            let id = format!("{}:{index}", self.name());
            match found {
                Ok(opened) => Ok(Opened { id, ..opened }),
                Err(error) => Err(format!("{id} does not open: {error}")),
            }
        };
        match listed {
            Ok(devices) if devices.is_empty() => vec![Err("its driver has no device".into())],
            Ok(devices) => devices.into_iter().enumerate().map(numbered).collect(),
            Err(error) => vec![Err(error.to_string())],
        }
    }
}

fn cuda() -> Result<Vec<Result<Opened>>> {
    let (major, minor) = gputally_nvidia::Driver::load()?.version()?;
    let opened = |(gpu, device): (gputally_nvidia::Gpu, Device)| {
        let hardware = device.catalog(SampleType::Discrete).map(|_| "CUPTI");
        Ok(Opened {
            id: String::new(),
            name: gpu.name,
            device,
            api: Api::Cuda,
            driver: format!("CUDA {major}.{minor}"),
            rank: 0,
            hardware: hardware.map_err(|error| error.to_string()),
            origin: Origin::Other,
        })
    };
    Ok(gputally_cuda::devices()?.into_iter().map(opened).collect())
}

fn hip() -> Result<Vec<Result<Opened>>> {
    let unsupported = |error: gputally_rocm::Error| Error::Unsupported(error.to_string());
    let hsa = gputally_rocm::Hsa::start().map_err(unsupported)?;
    let opened = |gpu: gputally_rocm::Gpu| {
        let aqlprofile = gpu.instinct().and_then(|_| gputally_rocm::Aqlprofile::load(&hsa));
        let catalog = gpu.catalog().or_else(|_| gputally_amd::Instinct::launch_facts())?;
        let catalogs = move |sample_type| match sample_type {
            SampleType::Discrete => Ok(catalog.clone()),
            _ => Err(Error::Unsupported(HIP_LACKS.into())),
        };
        Ok(Opened {
            id: String::new(),
            name: format!("{} ({})", gpu.name, gpu.target),
            device: Device::new(CatalogsOnly(catalogs)),
            api: Api::Hip,
            driver: hsa.name(),
            rank: 0,
            hardware: aqlprofile.map(|_| "aqlprofile").map_err(|error| error.to_string()),
            origin: Origin::Hip(Box::new(gpu)),
        })
    };
    Ok(hsa.gpus().into_iter().map(opened).collect())
}

fn vulkan(adapter: Adapter) -> Result<Opened> {
    // Leaked, since a `Device` can be cloned and so may outlive any owner that it is given.
    let gpu = Box::leak(Box::new(adapter.open()?));
    // SAFETY: the device is never destroyed, and no session is begun on it.
    let context = unsafe { gpu.context(&Options::default()) }?;
    Ok(Opened {
        id: String::new(),
        name: adapter.name(),
        device: context.device().clone(),
        api: Api::Vulkan,
        driver: adapter.driver().unwrap_or_else(|| "an unnamed driver".into()),
        rank: adapter.rank(),
        hardware: context.hardware_counters().map_err(|error| error.to_string()),
        origin: Origin::Vulkan(adapter),
    })
}

fn opengl(listed: gputally_opengl::Listed) -> Opened {
    let info = listed.info;
    let catalog = listed.device.catalog(SampleType::Discrete);
    let has_monitors = catalog.is_ok_and(|it| it.with_source(Source::Hardware).next().is_some());
    let rank = if info.is_software() { 2 } else { 1 };
    Opened {
        id: String::new(),
        name: info.name,
        device: listed.device,
        api: Api::OpenGl,
        driver: if info.embedded { info.version } else { format!("OpenGL {}", info.version) },
        rank,
        hardware: match info.no_derived_counters {
            Some(reason) if !has_monitors => Err(reason),
            _ => Ok("GL_AMD_performance_monitor"),
        },
        origin: Origin::OpenGl(
            listed.index,
            if info.embedded { Flavour::Embedded } else { Flavour::Desktop },
        ),
    }
}

fn direct3d(api: Api, version: u8) -> Result<Vec<Result<Opened>>> {
    let opened = |listed: Direct3dDevice| Opened {
        id: String::new(),
        name: listed.name,
        device: listed.device,
        api,
        driver: listed.driver,
        rank: if listed.is_software { 2 } else { 1 },
        hardware: Err(listed.no_hardware_counters.into()),
        origin: Origin::Other,
    };
    Ok(platform::direct3d_devices(version)?.into_iter().map(|it| it.map(opened)).collect())
}

fn opencl(listed: gputally_opencl::Listed) -> Opened {
    let is_nvidia = listed.info.vendor_id == vendor::NVIDIA;
    let stream = listed.info.uuid.filter(|_| is_nvidia).map(gputally_nvidia::stream_source);
    let catalogs = move |sample_type| match (sample_type, &stream) {
        (SampleType::Discrete, _) => Ok(listed.catalog.clone()),
        (SampleType::Streaming, Some(stream)) => stream.catalog(),
        _ => Err(Error::Unsupported(OPENCL_LACKS.into())),
    };
    Opened {
        id: String::new(),
        name: listed.info.name,
        device: Device::new(CatalogsOnly(catalogs)),
        api: Api::OpenCl,
        driver: listed.info.driver,
        rank: if listed.info.is_gpu { 1 } else { 2 },
        hardware: Err(OPENCL_LACKS.into()),
        origin: Origin::Other,
    }
}

/// A device that is listed without the context or queue that its sessions would need.
struct CatalogsOnly<F>(F);

impl<F: Fn(SampleType) -> Result<Catalog> + Send + Sync + 'static> Backend for CatalogsOnly<F> {
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        self.0(sample_type)
    }

    fn start(&self, _: &Plan, _: &Settings) -> Result<Box<dyn Collector>> {
        Err(Error::Unsupported("this device is only listed".into()))
    }
}
