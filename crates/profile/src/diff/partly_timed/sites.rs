//! The timed calls of each name that was timed in part, site by site.

use rustc_hash::FxHashMap;

use crate::{Launch, Row};

/// A call's number at its site, from 0, and its time. Small, as a long run has millions.
#[derive(Clone, Copy, Debug)]
pub struct TimedCall {
    pub number: u32,
    pub ns: f32,
}

/// The calls of one row from one stack of one process. They are far more alike than a row's.
#[derive(Clone, Debug)]
pub struct SiteCalls {
    /// The grid and the block.
    pub shape: Option<([u32; 3], [u32; 3])>,
    pub calls: u64,
    pub timed: Vec<TimedCall>,
    /// The mean of its row.
    pub row_ns: Option<f64>,
}

/// Sorts a run's launches into the sites of its names.
pub struct Sites {
    places: FxHashMap<(usize, Option<usize>, usize), usize>,
    /// For each name, in the order of their first calls.
    pub of_names: Vec<Vec<SiteCalls>>,
}

impl Sites {
    pub fn new(names: usize) -> Self {
        Self { places: FxHashMap::default(), of_names: vec![Vec::new(); names] }
    }

    pub fn add(&mut self, name: usize, row: &Row, launch: &Launch) {
        let sites = &mut self.of_names[name];
        let place = self.places.entry((launch.row, launch.stack, launch.process));
        let place = *place.or_insert_with(|| {
            let shape = row.shape.map(|it| (it.grid, it.block));
            sites.push(SiteCalls { shape, calls: 0, timed: Vec::new(), row_ns: row.time_ns() });
            sites.len() - 1
        });
        let site = &mut sites[place];
        if let (Some(span), Ok(number)) = (launch.span, site.calls.try_into()) {
            site.timed.push(TimedCall { number, ns: span.duration_ns.max(1) as f32 });
        }
        site.calls += 1;
    }
}

/// Each site with its twin in the other run, by their places. Lines move when code is edited, so
/// twins are told by their shape and their order. Where a shape's sites differ in number, none has one.
pub fn twins(runs: [&[SiteCalls]; 2]) -> Vec<[Option<usize>; 2]> {
    let mut of_shapes = std::collections::BTreeMap::<_, [Vec<usize>; 2]>::new();
    for (side, sites) in runs.into_iter().enumerate() {
        for (place, site) in sites.iter().enumerate() {
            of_shapes.entry(site.shape).or_default()[side].push(place);
        }
    }
    let mut twins = Vec::new();
    for [before, after] in of_shapes.into_values() {
        if before.len() == after.len() {
            twins.extend(before.into_iter().zip(after).map(|(a, b)| [Some(a), Some(b)]));
        } else {
            twins.extend(before.into_iter().map(|it| [Some(it), None]));
            twins.extend(after.into_iter().map(|it| [None, Some(it)]));
        }
    }
    twins
}
