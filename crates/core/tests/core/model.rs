//! Random sequences of calls agree with a simple model of the states.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use gputally_core::{
    Error, ListHandle, ListKind, Raw, SampleId, SampleType, SessionHandle, SessionState,
    ZeroDivision,
};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::seeded;
use crate::simulated::{self, Gpu};

/// Lists are named by how many were begun after them.
#[derive(Clone, Debug)]
enum Call {
    Enable(u64),
    Disable(u64),
    Begin,
    BeginList { pass: usize, commands: u64, secondary: bool },
    BeginSample { list: usize, id: u32 },
    ContinueSample { list: usize, id: u32 },
    EndSample { list: usize },
    Copy { list: usize, from: usize, ids: Vec<u32> },
    EndList { list: usize },
    Work { commands: u64, amount: u64 },
    End,
    Poll,
    Reset,
}

#[derive(Default)]
struct List {
    pass: usize,
    commands: u64,
    secondary: bool,
    ended: bool,
    stale: bool,
    open: Option<u32>,
    ids: Vec<u32>,
}

#[derive(Clone, Default)]
struct Sample {
    work: u64,
    last_list: usize,
    unfinished: bool,
    secondary: bool,
    copy: bool,
}

struct Model {
    state: SessionState,
    enabled: Vec<u64>,
    lists: Vec<List>,
    /// By pass and id.
    samples: BTreeMap<(usize, u32), Sample>,
}

/// The names of the rules that a call breaks. Any one of them is a right answer.
macro_rules! broken {
    ($($condition:expr => $error:ident),* $(,)?) => {
        [$(($condition, stringify!($error))),*].into_iter().filter(|rule| rule.0).map(|rule| rule.1).collect::<Vec<_>>()
    };
}

impl Model {
    fn passes(&self) -> usize {
        self.enabled.len().div_ceil(2)
    }

    fn live_lists(&self) -> impl Iterator<Item = &List> {
        self.lists.iter().filter(|list| !list.stale)
    }

    fn sample(&self, list: usize, id: u32) -> Option<&Sample> {
        self.samples.get(&(self.lists[list].pass, id))
    }

    fn ids(&self, pass: usize) -> Vec<(u32, bool)> {
        self.samples
            .range((pass, 0)..(pass + 1, 0))
            .map(|((_, id), sample)| (*id, sample.secondary))
            .collect()
    }

    fn broken_by(&self, call: &Call) -> Vec<&'static str> {
        let (idle, running) =
            (self.state == SessionState::NotStarted, self.state == SessionState::Running);
        match *call {
            Call::Enable(id) => {
                broken![!idle => ChangeWhileRunning, self.enabled.contains(&id) => AlreadyEnabled]
            }
            Call::Disable(id) => {
                broken![!idle => ChangeWhileRunning, !self.enabled.contains(&id) => NotEnabled]
            }
            Call::Begin => {
                broken![!idle => SessionAlreadyStarted, self.enabled.is_empty() => NoCounters]
            }
            Call::BeginList { pass, commands, .. } => broken![
                !running => SessionNotStarted,
                pass >= self.passes() => IndexOutOfRange,
                self.live_lists().any(|list| !list.ended && list.commands == commands) => ListAlreadyStarted,
            ],
            Call::End => broken![
                !running => SessionNotStarted,
                (0..self.passes()).any(|pass| self.live_lists().all(|list| list.pass != pass)) => MissingPass,
                self.live_lists().any(|list| !list.ended) => ListNotEnded,
                self.samples.values().any(|sample| sample.unfinished) => SampleNotEnded,
                (1..self.passes()).any(|pass| self.ids(pass) != self.ids(0)) => PassesDiffer,
            ],
            Call::Poll => broken![idle => SessionNotStarted, running => SessionNotEnded],
            Call::Work { .. } | Call::Reset => vec![],
            _ => self.broken_on_list(call),
        }
    }

    fn broken_on_list(&self, call: &Call) -> Vec<&'static str> {
        let index = call.list().unwrap();
        let list = &self.lists[index];
        let mut broken = broken![list.stale => StaleList, list.ended => ListAlreadyEnded];
        broken.extend(match call {
            Call::BeginSample { id, .. } => broken![list.open.is_some() => SampleAlreadyStarted, self.sample(index, *id).is_some() => DuplicateSample],
            Call::ContinueSample { id, .. } => broken![
                list.open.is_some() => SampleAlreadyStarted,
                self.sample(index, *id).is_none() => SampleNotFound,
                self.sample(index, *id).is_some_and(|it| it.secondary) => SampleInSecondaryList,
                list.secondary || self.sample(index, *id).is_some_and(|it| it.copy || it.last_list == index) => WrongList,
            ],
            Call::EndSample { .. } => broken![list.open.is_none() => SampleNotStarted],
            Call::Copy { from, ids, .. } => {
                let from = &self.lists[*from];
                let repeats = ids.iter().collect::<HashSet<_>>().len() < ids.len();
                broken![
                    list.open.is_some() => SampleAlreadyStarted,
                    list.secondary || !from.secondary || !from.ended || from.stale || from.pass != list.pass => WrongList,
                    ids.len() != from.ids.len() => WrongCopyCount,
                    repeats || ids.iter().any(|id| self.sample(index, *id).is_some()) => DuplicateSample,
                ]
            }
            _ => broken![list.secondary && list.open.is_some() => SampleNotEnded],
        });
        broken
    }

    fn apply(&mut self, call: &Call) {
        match *call {
            Call::Enable(id) => self.enabled.push(id),
            Call::Disable(id) => self.enabled.retain(|other| *other != id),
            Call::Begin => self.state = SessionState::Running,
            Call::BeginList { pass, commands, secondary } => {
                self.lists.push(List { pass, commands, secondary, ..List::default() })
            }
            Call::BeginSample { list: index, id } | Call::ContinueSample { list: index, id } => {
                let list = &mut self.lists[index];
                let sample = self.samples.entry((list.pass, id)).or_default();
                (sample.last_list, sample.unfinished, sample.secondary) =
                    (index, true, list.secondary);
                list.open = Some(id);
                list.ids.push(id);
            }
            Call::EndSample { list: index } => {
                let list = &mut self.lists[index];
                let sample = self.samples.get_mut(&(list.pass, list.open.take().unwrap())).unwrap();
                sample.unfinished &= sample.last_list != index;
            }
            Call::Copy { list, from, ref ids } => {
                for (new, old) in ids.iter().zip(&self.lists[from].ids) {
                    let copy = Sample {
                        work: self.sample(from, *old).unwrap().work,
                        copy: true,
                        ..Sample::default()
                    };
                    self.samples.insert((self.lists[list].pass, *new), copy);
                }
            }
            Call::EndList { list } => self.lists[list].ended = true,
            Call::Work { commands, amount } => {
                for list in self
                    .lists
                    .iter()
                    .filter(|list| !list.ended && !list.stale && list.commands == commands)
                {
                    list.open.inspect(|id| {
                        self.samples.get_mut(&(list.pass, *id)).unwrap().work += amount
                    });
                }
            }
            Call::End => self.state = SessionState::Pending,
            Call::Poll => self.state = SessionState::Collected,
            Call::Reset => {
                self.lists.iter_mut().for_each(|list| list.stale = true);
                (self.state, self.enabled, self.samples) =
                    (SessionState::NotStarted, vec![], BTreeMap::new());
            }
        }
    }
}

impl Call {
    fn list(&self) -> Option<usize> {
        self.clone().lists().first().map(|list| **list)
    }

    fn lists(&mut self) -> Vec<&mut usize> {
        match self {
            Self::BeginSample { list, .. }
            | Self::ContinueSample { list, .. }
            | Self::EndSample { list }
            | Self::EndList { list } => vec![list],
            Self::Copy { list, from, .. } => vec![list, from],
            _ => vec![],
        }
    }
}

/// The session and its model, side by side.
struct Pair {
    session: SessionHandle,
    lists: Vec<ListHandle>,
    gpu: Arc<Gpu>,
    model: Model,
    /// The answers seen, to show that the sequences reach every rule.
    seen: HashSet<String>,
}

impl Pair {
    fn new() -> Self {
        let (context, gpu) = simulated::open();
        let model = Model {
            state: SessionState::NotStarted,
            enabled: vec![],
            lists: vec![],
            samples: BTreeMap::new(),
        };
        Self {
            session: context.create_session(SampleType::Discrete).unwrap(),
            lists: vec![],
            gpu,
            model,
            seen: HashSet::new(),
        }
    }

    fn make(&mut self, call: &Call) -> Result<(), Error> {
        match *call {
            Call::Enable(id) => self.session.enable_index(id as usize - 1)?,
            Call::Disable(id) => self.session.disable(&format!("X{id}"))?,
            Call::Begin => self.session.begin()?,
            Call::BeginList { pass, commands, secondary } => {
                let kind = if secondary { ListKind::Secondary } else { ListKind::Primary };
                self.lists.push(self.session.begin_list(pass, commands, kind)?);
            }
            Call::BeginSample { list, id } => self.lists[list].begin_sample(SampleId(id))?,
            Call::ContinueSample { list, id } => self.lists[list].continue_sample(SampleId(id))?,
            Call::EndSample { list } => self.lists[list].end_sample()?,
            Call::Copy { list, from, ref ids } => {
                self.lists[list].copy_samples(
                    &self.lists[from],
                    &ids.iter().copied().map(SampleId).collect::<Vec<_>>(),
                )?;
            }
            Call::EndList { list } => self.lists[list].end()?,
            Call::Work { commands, amount } => self.gpu.work(commands, amount),
            Call::End => self.session.end()?,
            Call::Poll => self.compare_results()?,
            Call::Reset => self.session.reset(),
        }
        Ok(())
    }

    fn compare_results(&mut self) -> Result<(), Error> {
        let results = self.session.poll()?.unwrap();
        assert_eq!(self.session.sample_count(), Ok(self.model.ids(0).len()));
        for (id, secondary) in self.model.ids(0) {
            let numbers =
                results.sample(SampleId(id)).map(|sample| sample.numbers(ZeroDivision::Zero));
            let expected = self.model.enabled.iter().enumerate().map(|(position, times)| {
                let pass = results.plan().locations(position)[0].0;
                Raw::Count(times * self.model.samples[&(pass, id)].work)
            });
            assert_eq!(
                numbers,
                if secondary {
                    Err(Error::SampleInSecondaryList(SampleId(id)))
                } else {
                    Ok(expected.collect())
                }
            );
            self.seen.insert(format!("results of {} passes", self.model.passes()));
        }
        Ok(())
    }

    fn step(&mut self, call: &Call) {
        let broken = self.model.broken_by(call);
        let variant =
            |debug: String| debug.split(|it: char| !it.is_alphabetic()).next().unwrap().to_owned();
        match self.make(call) {
            Ok(()) => {
                assert_eq!(broken, [""; 0], "{call:?} was allowed");
                self.model.apply(call);
                self.seen.insert(variant(format!("{call:?}")));
            }
            Err(error) => {
                let name = variant(format!("{error:?}"));
                assert!(
                    broken.contains(&name.as_str()),
                    "{call:?} gave {error:?}, not one of {broken:?}"
                );
                self.seen.insert(name);
            }
        }
        assert_eq!(self.session.state(), self.model.state);
    }

    /// Ends what is open and adds what a pass lacks, since random calls seldom end a session well.
    fn tidy_up(&mut self) {
        for list in 0..self.lists.len() {
            self.step(&Call::EndSample { list });
            self.step(&Call::EndList { list });
        }
        let ids: BTreeMap<_, _> = (0..2).flat_map(|pass| self.model.ids(pass)).collect();
        for (pass, (id, secondary)) in (0..self.model.passes())
            .flat_map(|pass| ids.clone().into_iter().map(move |it| (pass, it)))
        {
            let list = self.lists.len();
            self.step(&Call::BeginList { pass, commands: 9, secondary });
            if list < self.lists.len() {
                let work = Call::Work { commands: 9, amount: 1000 };
                let calls = [
                    Call::ContinueSample { list, id },
                    Call::BeginSample { list, id },
                    work,
                    Call::EndSample { list },
                    Call::EndList { list },
                ];
                calls.iter().for_each(|call| self.step(call));
            }
        }
        [Call::End, Call::Poll].iter().for_each(|call| self.step(call));
    }
}

fn call() -> impl Strategy<Value = Call> {
    let (list, id) = (prop_oneof![2 => Just(0), 1 => 0..4_usize], 0..5_u32);
    prop_oneof![
        3 => (1..=4_u64).prop_map(Call::Enable),
        1 => (1..=4_u64).prop_map(Call::Disable),
        3 => Just(Call::Begin),
        10 => (prop_oneof![Just(0), 0..3_usize], 0..3_u64, prop::bool::weighted(0.3))
            .prop_map(|(pass, commands, secondary)| Call::BeginList { pass, commands, secondary }),
        10 => (list.clone(), id.clone()).prop_map(|(list, id)| Call::BeginSample { list, id }),
        5 => (list.clone(), id.clone()).prop_map(|(list, id)| Call::ContinueSample { list, id }),
        10 => list.clone().prop_map(|list| Call::EndSample { list }),
        8 => (list.clone(), 0..4_usize, prop::collection::vec(id, 0..3)).prop_map(|(list, from, ids)| Call::Copy { list, from, ids }),
        10 => list.prop_map(|list| Call::EndList { list }),
        10 => (0..3_u64, 1..100_u64).prop_map(|(commands, amount)| Call::Work { commands, amount }),
        3 => Just(Call::End),
        1 => prop_oneof![Just(Call::Poll), Just(Call::Reset)],
    ]
}

#[test]
fn random_calls_are_answered_as_the_model_says() {
    let seen = std::cell::RefCell::new(HashSet::new());
    let sequences = (0..=4_u64, prop::collection::vec(call(), 1..120));
    let outcome = TestRunner::new(seeded(600)).run(&sequences, |(counters, calls)| {
        let mut pair = Pair::new();
        for mut call in (1..=counters).rev().map(Call::Enable).chain(calls) {
            let known = pair.lists.len();
            if call
                .lists()
                .into_iter()
                .all(|list| known.checked_sub(*list + 1).map(|index| *list = index).is_some())
            {
                pair.step(&call);
            }
        }
        pair.tidy_up();
        pair.step(&Call::Reset);
        assert_eq!(pair.gpu.live_recorders.load(SeqCst), 0);
        seen.borrow_mut().extend(pair.seen);
        Ok(())
    });
    outcome.unwrap();
    // 13 calls allowed, 22 errors, and results of 1 and of 2 passes.
    assert_eq!(seen.borrow().len(), 13 + 22 + 2, "{seen:?}");
}
