//! Records one list's spans with query objects, and turns their results into events.

use std::sync::Arc;

use gputally_core::Raw;

use crate::clock::Clock;
use crate::gl::Current;
use crate::gl::query::{Queries, Target};
use crate::support::{self, ELAPSED, Method};

const MIXED_DRAWS: &str = "OpenGL cannot tell the primitives that overflowed from those of draws without \
    transform feedback: begin and end the sample while transform feedback is active";

/// The queries that each span of a pass takes.
pub struct Layout {
    /// One query for each, around the span.
    targets: Vec<Target>,
    /// Whether two timestamps follow them.
    timed: bool,
    /// Whether each timestamp must be sent to the driver at once.
    flushes: bool,
    occlusion_targets: Vec<Target>,
    /// Whether an overflow counts only if there are other signs of transform feedback.
    doubts_overflow: bool,
    /// Whether to note the state of transform feedback at each end of a span.
    watches_capture: bool,
    clipper_targets: Option<[Target; 2]>,
}

impl Layout {
    /// The fewest queries that serve all of these methods.
    pub fn new(gl: Current, methods: impl Iterator<Item = Method>) -> Self {
        let mut layout = Self {
            targets: Vec::new(),
            timed: false,
            flushes: support::defers_timestamps(gl),
            occlusion_targets: support::occlusion_targets(gl),
            doubts_overflow: false,
            watches_capture: false,
            clipper_targets: None,
        };
        for method in methods {
            match method {
                Method::Count(target) => layout.add(&[target]),
                Method::Elapsed => layout.add(&[ELAPSED]),
                Method::Needed(stream) | Method::DoubtedOverflow(stream) => {
                    layout.clipper_targets = support::clipper_targets(gl);
                    layout.add(&needed_targets(stream));
                    layout.clipper_targets.inspect(|targets| layout.add(targets));
                    layout.watches_capture = support::tells_capture(gl);
                    layout.doubts_overflow = support::overflows_idly(gl);
                }
                Method::Duration(_) | Method::Start(_) | Method::End(_) => layout.timed = true,
            }
        }
        layout
    }

    fn add(&mut self, targets: &[Target]) {
        for target in targets {
            if !self.targets.contains(target) {
                self.targets.push(*target);
            }
        }
    }

    fn queries_per_span(&self) -> usize {
        self.targets.len() + 2 * usize::from(self.timed)
    }

    fn timestamp(&self, gl: Queries, name: u32) {
        gl.timestamp(name);
        if self.flushes {
            gl.flush();
        }
    }

    /// Whether beginning a query on `target` would be an error.
    fn is_taken(&self, gl: Queries, target: Target) -> bool {
        if self.occlusion_targets.contains(&target) {
            return self.occlusion_targets.iter().any(|rival| gl.active(*rival) != 0);
        }
        gl.active(target) != 0
    }
}

fn needed_targets(stream: u32) -> [Target; 3] {
    [support::overflow(stream), support::generated(stream), support::written(stream)]
}

/// One list's query objects.
pub struct QuerySpans {
    layout: Arc<Layout>,
    /// For each span in turn, the layout's queries. 0 stands for one that another query displaced.
    names: Vec<u32>,
    /// The results so far, in the same order.
    results: Vec<Option<u64>>,
    /// Where that is watched: whether transform feedback was on as each span began, and as it ended.
    capturing: Vec<bool>,
    open: bool,
    displaced: Arc<str>,
}

impl QuerySpans {
    /// A list with no spans yet.
    pub fn new(layout: Arc<Layout>) -> Self {
        let displaced =
            "another query of this kind was active: the program's, or another session's";
        Self {
            layout,
            names: vec![],
            results: vec![],
            capturing: vec![],
            open: false,
            displaced: displaced.into(),
        }
    }

    /// Begins a span. The program's own queries win: none is ever ended or made to fail here.
    pub fn begin(&mut self, gl: Queries) {
        let first = self.names.len();
        self.names.resize(first + self.layout.queries_per_span(), 0);
        gl.generate(&mut self.names[first..]);
        let (counting, timestamps) = self.names[first..].split_at_mut(self.layout.targets.len());
        for (&target, name) in self.layout.targets.iter().zip(counting) {
            match self.layout.is_taken(gl, target) {
                true => gl.delete(&[std::mem::take(name)]),
                false => gl.begin(target, *name),
            }
        }
        if let [start, _] = timestamps {
            self.layout.timestamp(gl, *start);
        }
        self.capturing.extend(self.layout.watches_capture.then(|| gl.is_capturing()));
        self.open = true;
    }

    /// Ends the open span, if there is one.
    pub fn end(&mut self, gl: Queries) {
        if !std::mem::take(&mut self.open) {
            return;
        }
        self.capturing.extend(self.layout.watches_capture.then(|| gl.is_capturing()));
        let first = self.names.len() - self.layout.queries_per_span();
        let (counting, timestamps) = self.names[first..].split_at_mut(self.layout.targets.len());
        if let [_, end] = timestamps {
            self.layout.timestamp(gl, *end);
        }
        for (&target, name) in self.layout.targets.iter().zip(counting).filter(|it| *it.1 != 0) {
            // The program's glEndQuery ends whichever query is active, so ours may be cut short.
            match gl.active(target) == *name {
                true => gl.end(target),
                false => gl.delete(&[std::mem::take(name)]),
            }
        }
    }

    /// Fetches the results that have come in, and says whether that is all of them.
    pub fn poll(&mut self, gl: Queries) -> bool {
        gl.read(&self.names[self.results.len()..], &mut self.results);
        self.results.len() == self.names.len()
    }

    /// An event's value in a span whose results are in.
    pub fn value(&self, span: usize, method: Method, clock: &Clock) -> Raw {
        let per_span = self.layout.queries_per_span();
        let results = &self.results[span * per_span..][..per_span];
        let count = |target| self.count(span, target);
        let (start, end) = (|| results[per_span - 2], || results[per_span - 1]);
        let value = match method {
            Method::Count(target) => count(target).map(Raw::Count),
            Method::Needed(stream) => self.needed(span, stream),
            Method::DoubtedOverflow(stream) => match self.needed(span, stream) {
                Some(Raw::Count(needed)) => count(support::written(stream))
                    .map(|written| Raw::Count((needed > written).into())),
                unknown => unknown,
            },
            Method::Elapsed => count(ELAPSED).map(|time| clock.duration(0, time, 64)),
            Method::Duration(bits) => start().zip(end()).map(|(a, b)| clock.duration(a, b, bits)),
            Method::Start(bits) => start().map(|time| clock.since_epoch(time, bits)),
            Method::End(bits) => end().map(|time| clock.since_epoch(time, bits)),
        };
        value.unwrap_or_else(|| Raw::Missing(Arc::clone(&self.displaced)))
    }

    /// Whether a value is only an upper bound.
    pub fn is_bound(&self, span: usize, method: Method) -> bool {
        let (Method::Needed(stream) | Method::DoubtedOverflow(stream)) = method else {
            return false;
        };
        let written = self.count(span, support::written(stream));
        matches!(self.needed(span, stream), Some(Raw::Count(needed)) if Some(needed) > written)
    }

    fn count(&self, span: usize, target: Target) -> Option<u64> {
        let place = self.layout.targets.iter().position(|it| *it == target)?;
        self.results[span * self.layout.queries_per_span() + place]
    }

    /// With no overflow, they are the primitives written. Otherwise they are at most those generated,
    /// among which OpenGL counts the draws without transform feedback. That bound is given where
    /// nothing points to such draws: nothing was rasterized, or all was, within one capture.
    fn needed(&self, span: usize, stream: u32) -> Option<Raw> {
        let count = |target| self.count(span, target);
        let [overflowed, generated, written] = needed_targets(stream).map(count);
        let capturing = self.capturing.get(2 * span..2 * span + 2);
        let began_idle = capturing.is_some_and(|ends| !ends[0]);
        let clipped = self.layout.clipper_targets.map(|it| it.map(count));
        let is_uniform = clipped.is_none_or(|[input, _]| stream > 0 || input == generated);
        Some(if self.layout.doubts_overflow && began_idle && written == Some(0) {
            Raw::Count(0)
        } else if overflowed? == 0 {
            Raw::Count(written?)
        } else if clipped == Some([Some(0); 2]) || capturing == Some(&[true; 2]) && is_uniform {
            Raw::Count(generated?)
        } else {
            Raw::Missing(MIXED_DRAWS.into())
        })
    }

    /// Ends and deletes the query objects.
    pub fn release(&mut self, gl: Queries) {
        self.end(gl);
        gl.delete(&std::mem::take(&mut self.names));
    }
}
