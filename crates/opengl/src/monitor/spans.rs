//! Records one list's spans with a monitor each, and reads their results.

use std::sync::Arc;

use gputally_core::Raw;
use rustc_hash::FxHashMap;

use crate::gl::monitor::{Address, Monitors, Storage};

/// The counters that each monitor of a pass holds.
pub struct Selection {
    addresses: Vec<Address>,
    /// Each counter's place in `addresses`, and how it is stored.
    places: FxHashMap<Address, (usize, Storage)>,
    has_instances: bool,
}

impl Selection {
    /// These counters, in this order.
    pub fn new(gl: Monitors, addresses: Vec<Address>) -> Self {
        let place = |(index, it): (usize, &Address)| {
            Some((*it, (index, gl.storage(it.group, it.counter)?)))
        };
        let places = addresses.iter().enumerate().filter_map(place).collect();
        Self { addresses, places, has_instances: gl.has_instances() }
    }

    /// A value for each counter, from records of an address and a value that come in any order.
    pub fn decode(&self, mut words: &[u32]) -> Vec<Raw> {
        let absent = Raw::Missing("the driver's result left this counter out".into());
        let mut values = vec![absent; self.addresses.len()];
        while let Some((place, value, rest)) = self.first_record(words) {
            values[place] = value;
            words = rest;
        }
        values
    }

    fn first_record<'w>(&self, words: &'w [u32]) -> Option<(usize, Raw, &'w [u32])> {
        let (group, instance, counter, words) = match (self.has_instances, words) {
            (true, [group, instance, counter, rest @ ..]) => (*group, *instance, *counter, rest),
            (false, [group, counter, rest @ ..]) => (*group, 0, *counter, rest),
            _ => return None,
        };
        let (place, storage) = *self.places.get(&Address { group, instance, counter })?;
        match (storage, words) {
            (Storage::U32, [count, rest @ ..]) => Some((place, Raw::Count((*count).into()), rest)),
            (Storage::U64, [low, high, rest @ ..]) => {
                Some((place, Raw::Count(u64::from(*high) << 32 | u64::from(*low)), rest))
            }
            (Storage::Float | Storage::Percent, [bits, rest @ ..]) => {
                Some((place, Raw::Real(f32::from_bits(*bits).into()), rest))
            }
            _ => None,
        }
    }
}

/// One list's monitors.
pub struct MonitorSpans {
    selection: Arc<Selection>,
    monitors: Vec<u32>,
    /// The values of the first monitors.
    results: Vec<Vec<Raw>>,
    open: bool,
}

impl MonitorSpans {
    /// A list with no spans yet.
    pub fn new(selection: Arc<Selection>) -> Self {
        Self { selection, monitors: Vec::new(), results: Vec::new(), open: false }
    }

    /// Begins a span. No monitor may be active.
    pub fn begin(&mut self, gl: Monitors) {
        self.monitors.push(gl.begin(self.selection.addresses.iter().copied()));
        self.open = true;
    }

    /// Ends the open span, and says whether there was one.
    pub fn end(&mut self, gl: Monitors) -> bool {
        let open = self.monitors.last().filter(|_| std::mem::take(&mut self.open));
        open.inspect(|monitor| gl.end(**monitor)).is_some()
    }

    /// Fetches the results that have come in, and says whether that is all of them.
    pub fn poll(&mut self, gl: Monitors) -> bool {
        let ready = self.monitors[self.results.len()..].iter().map_while(|it| gl.result(*it));
        self.results.extend(ready.map(|words| self.selection.decode(&words)));
        self.results.len() == self.monitors.len()
    }

    /// The value of the selection's counter at `place`, in a span whose result is in.
    pub fn value(&self, span: usize, place: usize) -> Raw {
        self.results[span][place].clone()
    }

    /// Deletes the monitors, none of which may be open.
    pub fn release(&mut self, gl: Monitors) {
        gl.delete(&std::mem::take(&mut self.monitors));
    }
}
