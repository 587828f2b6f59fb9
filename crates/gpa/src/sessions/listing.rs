//! The counters that a client sees, by index: on a context before 4.0, and on a session since.

use std::sync::Arc;

use gputally_core::{Catalog, Counter, Error, SampleType, Source};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{context, session};
use crate::boundary::{Out, Text};
use crate::client::Client;
use crate::describe::Described;
use crate::handles::Handle;
use crate::stamp::Release;
use crate::status::{Outcome, Status};

/// Which counters the flags of `GpaOpenContext` ask for.
#[derive(Clone, Copy)]
pub struct Shown {
    /// Derived counters, and with them the queries: clients hide software counters as a habit.
    pub derived: bool,
    /// The hardware's own.
    pub hardware: bool,
}

/// The part of a catalog that is shown: some of its counters, then perhaps every raw event.
pub struct Listing {
    catalog: Arc<Catalog>,
    /// The catalog's index of each counter, in rising order.
    counters: Vec<usize>,
    raw_events: usize,
    /// Those that have been asked about. Raw events run to hundreds of thousands.
    described: Mutex<FxHashMap<usize, Arc<Described>>>,
}

impl Listing {
    /// Lists what is shown of a catalog.
    pub fn new(catalog: Arc<Catalog>, shown: Shown) -> Self {
        let is_shown = |counter: &Counter| match counter.source() {
            Source::Hardware => shown.hardware,
            _ => shown.derived,
        };
        let all = catalog.counters();
        let counters = (0..all.len()).filter(|index| is_shown(&all[*index])).collect();
        let raw_events = if shown.hardware { catalog.len() - all.len() } else { 0 };
        Self { catalog, counters, raw_events, described: Mutex::default() }
    }

    /// How many counters there are.
    pub fn len(&self) -> u32 {
        (self.counters.len() + self.raw_events) as u32
    }

    /// The catalog's index of the counter that the client has at `index`.
    pub fn place(&self, index: u32) -> Outcome<usize> {
        let (index, len) = (index as usize, self.len() as usize);
        match self.counters.get(index) {
            Some(place) => Ok(*place),
            None if index < len => Ok(self.catalog.counters().len() + index - self.counters.len()),
            None => Err(Error::IndexOutOfRange { what: "counter", index, len }.into()),
        }
    }

    /// The client's index of a counter of the catalog.
    pub fn index_of(&self, counter: &Counter) -> Outcome<u32> {
        let index = self.catalog.index_of(counter).and_then(|place| {
            match place.checked_sub(self.catalog.counters().len()) {
                None => self.counters.binary_search(&place).ok(),
                Some(event) => (event < self.raw_events).then(|| self.counters.len() + event),
            }
        });
        index.map(|index| index as u32).ok_or_else(|| {
            let name = counter.name();
            Status::CounterNotFound.because(format_args!(
                "{name} is not listed: see the context's flags, and name one instance of an event"
            ))
        })
    }

    /// The client's index of the counter with this name, be it GPUPerfAPI's or the portable one.
    pub fn find(&self, name: Text) -> Outcome<u32> {
        self.index_of(&*self.catalog.find(&name.get()?)?)
    }

    fn describe(&self, index: u32) -> Outcome<Arc<Described>> {
        let place = self.place(index)?;
        let counter = self.catalog.get(place)?;
        let mut described = self.described.lock();
        Ok(Arc::clone(described.entry(place).or_insert_with(|| Described::new(counter).into())))
    }
}

/// The listing of a context or a session, and the release whose layouts go with it.
fn owner(client: Client, id: Handle) -> Outcome<(Arc<Listing>, Release)> {
    let release = match client.may_be_of_either_family() && context::get(id).is_ok() {
        true => Release::LAST_OF_3,
        false => client.release(),
    };
    let listing = match release {
        Release(3, _) => context::get(id)?.listing(SampleType::Discrete)?,
        _ => Arc::clone(&session::get(id)?.listing),
    };
    Ok((listing, release))
}

/// `GpaGetNumCounters`.
pub fn count(client: Client, id: Handle, out: Out<u32>) -> Outcome {
    out.set(owner(client, id)?.0.len())
}

/// `GpaGetCounterIndex`.
pub fn index(client: Client, id: Handle, name: Text, out: Out<u32>) -> Outcome {
    let (listing, _) = owner(client, id)?;
    out.check()?;
    out.set(listing.find(name)?)
}

/// Each entry that tells one thing about the counter at an index.
pub fn tell(
    client: Client,
    id: Handle,
    index: u32,
    answer: impl FnOnce(&Described, Release) -> Outcome,
) -> Outcome {
    let (listing, release) = owner(client, id)?;
    answer(&*listing.describe(index)?, release)
}

/// `GpaGetCounterSampleType`.
pub fn sample_type(client: Client, id: Handle, index: u32, out: Out<u32>) -> Outcome {
    let (listing, release) = owner(client, id)?;
    listing.place(index)?;
    out.set(match release {
        Release(3, ..14) => 0,
        _ if listing.catalog.sample_type().streams() => 2,
        _ => 1,
    })
}
