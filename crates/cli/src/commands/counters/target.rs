//! Whose counters are meant: a device that is present, or an architecture.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use gputally_core::{Catalog, CatalogFile, CounterRequest, Device, Error, SampleType};

use crate::commands::devices::{self, Opened};
use crate::commands::format::Format;
use crate::messages::say;
use crate::vendors::{Vendors, refusal};

/// The flags that `counters` and `plan` share.
#[derive(clap::Args)]
pub struct TargetArgs {
    /// A device that `gputally devices` lists: its id, its API or a part of its name [default: the best]
    #[arg(long, conflicts_with = "arch")]
    device: Option<String>,
    /// Use no GPU: an AMD generation, target or PCI id (gfx11, gfx1102, 1002:744c), an NVIDIA
    /// architecture or chip (sm_90, gh100), a product (H100, MI300X), or `queries` for what graphics APIs count on any GPU
    #[arg(long)]
    arch: Option<String>,
    /// The counters that stream over time, in one pass, instead of the discrete ones
    #[arg(long)]
    streaming: bool,
    /// A catalog of your own counters; may be repeated
    #[arg(long = "catalog", value_name = "FILE")]
    catalogs: Vec<PathBuf>,
    /// How to print
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub format: Format,
}

/// A catalog, and what it is of.
pub struct Target {
    pub name: String,
    pub catalog: Catalog,
    /// Kept open, since the catalog may ask its driver.
    _device: Option<Device>,
    /// Why the device has no hardware counters, which may be why a name is unknown.
    no_hardware: Option<String>,
}

impl TargetArgs {
    /// These names, with the user's catalogs.
    pub fn request(&self, names: &[String]) -> anyhow::Result<CounterRequest> {
        parse_request(names, &self.catalogs)
    }

    /// The target, with all the names that a run on it would take.
    pub fn open(&self, request: &CounterRequest) -> anyhow::Result<Target> {
        let sample_type = if self.streaming { SampleType::Streaming } else { SampleType::Discrete };
        let mut target = match (&self.arch, &self.device) {
            (Some(arch), _) => Target::of_arch(arch.trim(), sample_type)?,
            (None, selector) => match devices::open(selector.as_deref()) {
                Ok(opened) => Target::of_device(opened, sample_type)?,
                Err(error) if selector.is_some() => return Err(error),
                Err(_) => {
                    say("no device was found (`gputally devices` says why); --arch names a chip");
                    Target::of_arch("queries", sample_type)?
                }
            },
        };
        if let Some(fault) = request.define_in(&mut target.catalog).faults.into_iter().next() {
            return Err(fault.into());
        }
        Vendors::all().iter().for_each(|vendor| vendor.add_facts(&mut target.catalog));
        Ok(target)
    }
}

impl Target {
    pub(super) fn of_device(opened: Opened, sample_type: SampleType) -> anyhow::Result<Self> {
        let name = format!("{} ({})", opened.id, opened.name);
        let catalog = opened.device.catalog(sample_type).with_context(|| name.clone())?;
        let no_hardware = opened.hardware.err().filter(|_| !sample_type.streams());
        Ok(Self {
            name,
            catalog: Catalog::clone(&catalog),
            _device: Some(opened.device),
            no_hardware,
        })
    }

    pub(super) fn of_arch(arch: &str, sample_type: SampleType) -> anyhow::Result<Self> {
        if ["queries", "vulkan", "opengl"].iter().any(|name| name.eq_ignore_ascii_case(arch)) {
            if sample_type.streams() {
                bail!("the graphics APIs' queries do not stream: name a chip with --arch");
            }
            return Ok(Self::with_queries("the graphics APIs' queries".into(), Catalog::new()));
        }
        if let Some(found) = Vendors::all().iter().find_map(|it| it.architecture(arch, sample_type))
        {
            let (name, catalog) = found.map_err(refusal)?;
            // An Instinct GPU runs no graphics.
            return Ok(match catalog.has_tag("cdna") {
                true => Self { name, catalog, _device: None, no_hardware: None },
                false => Self::with_queries(name, catalog),
            });
        }
        let product = gputally_occupancy::Target::find(arch).map(|target| target.name());
        if let Some(target) = product.ok().filter(|target| *target != arch) {
            return Self::of_arch(target, sample_type);
        }
        let known = Vec::from_iter(Vendors::all().iter().map(|vendor| vendor.architectures()));
        bail!("there are no counters for --arch {arch}. It takes `queries`; {}", known.join("; "))
    }

    fn with_queries(name: String, mut catalog: Catalog) -> Self {
        if !catalog.sample_type().streams() {
            catalog.add_queries(|_| Ok(()));
        }
        Self { name, catalog, _device: None, no_hardware: None }
    }

    /// An error about a counter, with whose catalog was searched.
    pub fn explain(&self, error: Error) -> anyhow::Error {
        match (&error, &self.no_hardware) {
            (Error::UnknownCounter { .. }, Some(reason)) => {
                anyhow!("{}: {error}\n  It has no hardware counters: {reason}", self.name)
            }
            _ => anyhow!("{}: {error}", self.name),
        }
    }
}

/// What `--counters` and `--catalog` ask for.
pub fn parse_request(names: &[String], catalogs: &[PathBuf]) -> anyhow::Result<CounterRequest> {
    let read = |path: &PathBuf| {
        CatalogFile::read(path)
            .with_context(|| format!("cannot read the catalog {}", path.display()))
    };
    Ok(CounterRequest::new(names, catalogs.iter().map(read).collect::<Result<_, _>>()?))
}
