//! The back end of either version, which has the query counters and no others.

use std::sync::Arc;

use gputally_core::backend::{Backend, Collector, Recorder};
use gputally_core::{Catalog, Error, ListKind, Plan, Result, SampleType, Settings};

use crate::NO_HARDWARE_COUNTERS;
use crate::queries::{Kind, Layout};

/// A device of one version.
pub trait Gpu: Send + Sync + 'static {
    /// Whether it has this kind of query, or why not.
    fn has(&self, kind: Kind) -> Result<(), String>;

    /// Fails once it has been removed.
    fn check_present(&self) -> Result<()>;

    /// Begins to record one list, or refuses one that it cannot count.
    fn begin_list(
        self: Arc<Self>,
        layout: Arc<Layout>,
        commands: u64,
        kind: ListKind,
    ) -> Result<Box<dyn Recorder>>;
}

/// Counts with a device's queries.
pub struct Queries<G>(pub Arc<G>);

impl<G: Gpu> Backend for Queries<G> {
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        if sample_type != SampleType::Discrete {
            return Err(Error::Unsupported(NO_HARDWARE_COUNTERS.into()));
        }
        let mut catalog = Catalog::new();
        catalog.add_queries(|event| self.0.has(Kind::of(event)?.0));
        Ok(catalog)
    }

    fn start(&self, plan: &Plan, _settings: &Settings) -> Result<Box<dyn Collector>> {
        self.0.check_present()?;
        let layouts = plan.passes().iter().map(|pass| Layout::of(pass).map(Arc::new));
        Ok(Box::new(Passes { gpu: Arc::clone(&self.0), layouts: layouts.collect::<Result<_>>()? }))
    }
}

struct Passes<G> {
    gpu: Arc<G>,
    layouts: Vec<Arc<Layout>>,
}

impl<G: Gpu> Collector for Passes<G> {
    fn begin_list(&self, pass: usize, commands: u64, kind: ListKind) -> Result<Box<dyn Recorder>> {
        self.gpu.check_present()?;
        Arc::clone(&self.gpu).begin_list(Arc::clone(&self.layouts[pass]), commands, kind)
    }
}
