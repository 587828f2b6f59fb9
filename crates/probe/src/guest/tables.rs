//! What a recorder has declared: rows, scopes and bundles. Each table is bounded.

use std::hash::{Hash, Hasher};

use gputally_spool::{
    Bundle, BundleId, Gap, GapCause, Member, Notice, Record, Resources, Scope, ScopeId, Work,
    WorkId, now_ns,
};
use rustc_hash::FxHashMap;

/// Past so many rows, or bytes of their keys, new launch shapes of one kernel share a row. Past
/// twice that, so do new names.
const MOST_ROWS: usize = 100_000;
const MOST_KEY_BYTES: usize = 64 << 20;
const OTHER_WORK: &str = "other work";

/// Past so many different nests of names, or so deep, a range counts as its parent.
const MOST_SCOPES: usize = 50_000;
const MOST_DEPTH: usize = 128;
const MOST_NAME_BYTES: usize = 256;

/// Past so many members in all, the bundles are forgotten, and declared anew when they are next seen.
const MOST_MEMBERS: usize = 1 << 20;

/// Ids by keys of any type. It keeps the bytes that a key hashes, so no two keys are confused.
struct Interner<Id> {
    ids: FxHashMap<Box<[u8]>, Id>,
    key: KeyBytes,
    key_bytes: usize,
}

#[derive(Default)]
struct KeyBytes(Vec<u8>);

impl Hasher for KeyBytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("only the bytes are used")
    }
}

impl<Id> Default for Interner<Id> {
    fn default() -> Self {
        Self { ids: FxHashMap::default(), key: KeyBytes::default(), key_bytes: 0 }
    }
}

impl<Id: Copy> Interner<Id> {
    fn find(&mut self, key: impl Hash) -> Option<Id> {
        self.key.0.clear();
        key.hash(&mut self.key);
        self.ids.get(&self.key.0[..]).copied()
    }

    /// Gives an id to the key that was last looked for.
    fn keep(&mut self, id: Id) {
        self.key_bytes += self.key.0.len();
        self.ids.insert(self.key.0[..].into(), id);
    }

    fn is_full(&self) -> bool {
        self.ids.len() >= MOST_ROWS || self.key_bytes >= MOST_KEY_BYTES
    }
}

#[derive(Default)]
pub struct Works {
    by_key: Interner<WorkId>,
    /// The rows that are shared, once `by_key` is full.
    shared: Interner<WorkId>,
    declared: u32,
}

impl Works {
    pub fn find(&mut self, key: impl Hash) -> Option<WorkId> {
        self.by_key.find(key)
    }

    pub fn add(&mut self, key: impl Hash, mut work: Work, send: impl Fn(Record)) -> WorkId {
        if let Some(id) = self.by_key.find(key) {
            return id;
        }
        let mut table = &mut self.by_key;
        if table.is_full() {
            table = &mut self.shared;
            if table.ids.is_empty() {
                send(Record::Notice(Notice::without_fix(format!(
                    "after {} rows, a kernel's new launch shapes share one row, and past as many \
                     again new names share the row \"{OTHER_WORK}\"",
                    self.declared
                ))));
            }
            (work.shape, work.resources) = (None, Resources::default());
            let mut find = |it: &Work| table.find((it.device, it.kind, &it.name, &it.symbol));
            if let Some(id) = find(&work) {
                return id;
            }
            if table.is_full() {
                (work.name, work.symbol) = (OTHER_WORK.into(), None);
                if let Some(id) = table.find((work.device, work.kind, &work.name, &work.symbol)) {
                    return id;
                }
            }
        }
        let id = WorkId(self.declared);
        self.declared += 1;
        table.keep(id);
        send(Record::Work(Box::new(Work { id, ..work })));
        id
    }
}

#[derive(Default)]
pub struct Scopes {
    by_name: Interner<ScopeId>,
    /// By id, each with its depth.
    all: Vec<(Scope, usize)>,
    /// Since when ranges have been refused, and how many.
    refused: Option<(u64, u64)>,
}

impl Scopes {
    pub fn id(
        &mut self,
        parent: Option<ScopeId>,
        name: &str,
        send: impl Fn(Record),
    ) -> Option<ScopeId> {
        let end = (0..=name.len().min(MOST_NAME_BYTES)).rfind(|&end| name.is_char_boundary(end));
        let name = &name[..end.unwrap_or(0)];
        if let Some(id) = self.by_name.find((parent, name)) {
            return Some(id);
        }
        let depth = parent.and_then(|it| self.all.get(it.0 as usize)).map_or(0, |it| it.1 + 1);
        if self.all.len() >= MOST_SCOPES || depth >= MOST_DEPTH {
            let (from_ns, count) = self.refused.get_or_insert_with(|| (now_ns(), 0));
            *count += 1;
            if *count == 1 {
                send(too_many_scopes(*from_ns, None, None));
            }
            return None;
        }
        let scope = Scope { id: ScopeId(self.all.len() as u32), parent, name: name.into() };
        let id = scope.id;
        self.by_name.keep(id);
        send(Record::Scope(scope.clone()));
        self.all.push((scope, depth));
        Some(id)
    }

    /// A scope and those that hold it, innermost first.
    pub fn nest(&self, scope: Option<ScopeId>) -> impl Iterator<Item = &Scope> {
        let scope_of = |id: ScopeId| self.all.get(id.0 as usize).map(|(scope, _)| scope);
        std::iter::successors(scope.and_then(scope_of), move |it| scope_of(it.parent?))
    }

    /// The gap that says how many ranges were refused, if any were.
    pub fn last_gap(&self) -> Option<Record> {
        self.refused.map(|(from_ns, count)| too_many_scopes(from_ns, Some(now_ns()), Some(count)))
    }
}

fn too_many_scopes(from_ns: u64, to_ns: Option<u64>, missing: Option<u64>) -> Record {
    Record::Gap(Gap { cause: GapCause::TooManyScopes, from_ns, to_ns, missing })
}

#[derive(Default)]
pub struct Bundles {
    ids: FxHashMap<Vec<Member>, BundleId>,
    members: usize,
    declared: u32,
}

impl Bundles {
    pub fn id(&mut self, members: &[Member], send: impl Fn(Record)) -> BundleId {
        if let Some(&id) = self.ids.get(members) {
            return id;
        }
        if self.members >= MOST_MEMBERS {
            (self.ids, self.members) = Default::default();
        }
        let id = BundleId(self.declared);
        self.declared = self.declared.wrapping_add(1);
        self.members += members.len() + 1;
        self.ids.insert(members.to_vec(), id);
        send(Record::Bundle(Bundle { id, members: members.to_vec() }));
        id
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use gputally_spool::{DeviceId, Shape, WorkKind};

    use super::*;

    fn kernel(symbol: &str, blocks: u32) -> Work {
        Work {
            id: WorkId(0),
            device: DeviceId(0),
            kind: WorkKind::Kernel,
            name: String::new(),
            symbol: Some(symbol.into()),
            shape: Some(Shape { grid: [blocks, 1, 1], block: [1; 3] }),
            resources: Resources::default(),
        }
    }

    #[test]
    fn past_the_most_rows_a_kernels_new_shapes_share_one_and_a_notice_says_so() {
        let (mut works, sent) = (Works::default(), RefCell::new(Vec::new()));
        let mut id = |symbol: &str, blocks| {
            works.add((symbol, blocks), kernel(symbol, blocks), |it| sent.borrow_mut().push(it)).0
        };
        let most = MOST_ROWS as u32;
        assert!((0..most).all(|blocks| id("k", blocks) == blocks));
        assert_eq!([id("k", most), id("k", most + 1), id("j", 1)], [most, most, most + 1]);
        assert_eq!(id("k", 7), 7);
        let sent = &sent.borrow()[MOST_ROWS..];
        assert!(matches!(sent, [Record::Notice(_), Record::Work(k), _] if k.shape.is_none()));
    }

    #[test]
    fn a_scope_that_is_too_deep_is_refused_and_counted() {
        let (mut scopes, sent) = (Scopes::default(), RefCell::new(Vec::new()));
        let mut id = |parent| scopes.id(parent, "inner", |it| sent.borrow_mut().push(it));
        let deepest = (0..MOST_DEPTH).fold(None, |parent, _| id(parent));
        assert_eq!([id(deepest), id(deepest), id(None)], [None, None, Some(ScopeId(0))]);
        assert_eq!(scopes.nest(deepest).count(), MOST_DEPTH);
        assert!(matches!(sent.borrow()[MOST_DEPTH..], [Record::Gap(Gap { to_ns: None, .. })]));
        assert!(matches!(scopes.last_gap(), Some(Record::Gap(Gap { missing: Some(2), .. }))));
    }
}
