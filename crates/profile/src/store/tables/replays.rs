//! Untimed replays of bundles.

use rusqlite::Result;
use rustc_hash::FxHashMap;

use super::Schema;
use crate::store::draft::{Draft, id, number, optional_id};
use crate::store::read::{optional_place, place};
use crate::{Error, Layout, Member, Profile, Replay, WorkKind};

pub(super) const MEMBERS: Schema = Schema {
    name: "members",
    columns: "
  bundle INTEGER NOT NULL,      -- a graph or a command buffer; its members are in order
  work INTEGER NOT NULL REFERENCES work,
  stack INTEGER,
  scope INTEGER REFERENCES scopes
",
};

pub(super) const REPLAYS: Schema = Schema {
    name: "replays",
    columns: "
  after INTEGER NOT NULL,       -- the rowid of the launch before it, or 0
  bundle INTEGER NOT NULL,      -- it stands for an untimed launch of each member
  process INTEGER NOT NULL REFERENCES processes,
  thread INTEGER NOT NULL,
  queue INTEGER NOT NULL,
  scope INTEGER REFERENCES scopes,
  stack INTEGER,
  issued_ns INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  duration_ns INTEGER NOT NULL,
  measured INTEGER NOT NULL     -- 0 if start_ns and duration_ns are estimates
",
};

impl Draft {
    /// Adds a bundle, once, before its first replay.
    pub fn add_bundle(&mut self, bundle: usize, members: &[Member]) -> Result<()> {
        members.iter().try_for_each(|it| {
            let fields = [id(bundle), id(it.row), optional_id(it.stack), optional_id(it.scope)];
            let counts = it.counts.iter().map(|&(metric, count)| (metric, number(count)));
            self.append_with_metrics(MEMBERS.name, &fields, counts)
        })
    }

    /// Adds a replay, after the launches so far.
    pub fn add_replay(&mut self, replay: &Replay) -> Result<()> {
        let [start, duration] = self.times(replay.span);
        let fields = [
            number(self.launch_count),
            id(replay.bundle),
            id(replay.process),
            number(replay.thread),
            number(replay.queue),
            optional_id(replay.scope),
            optional_id(replay.stack),
            self.time(replay.issued_ns),
            start,
            duration,
            number(replay.is_measured),
        ];
        self.append(REPLAYS.name, &fields)
    }
}

pub(in crate::store) type Bundles = FxHashMap<usize, (Vec<Member>, Layout)>;

impl Profile {
    /// The untimed replays of graphs and command buffers. [`Self::launches`] has their members.
    pub fn replays(&self) -> impl Iterator<Item = Result<Replay, Error>> {
        self.numbered_replays().map(|replay| Ok(replay?.1))
    }

    pub(in crate::store) fn numbered_replays(
        &self,
    ) -> impl Iterator<Item = Result<(i64, Replay), Error>> {
        self.stream(REPLAYS.name, |table, record| {
            let replay = Replay {
                bundle: record.get(2)?,
                process: place(record, 3, table.summary.processes.len())?,
                thread: record.get(4)?,
                queue: record.get(5)?,
                scope: optional_place(record, 6, table.scopes)?,
                stack: optional_place(record, 7, table.stacks)?,
                issued_ns: table.time(record.get(8)?),
                span: table.span(record.get(9)?, record.get(10)?),
                is_measured: record.get(11)?,
            };
            Ok((record.get(1)?, replay))
        })
    }

    pub(in crate::store) fn bundles(&self) -> Result<Bundles, Error> {
        let members = self.stream(MEMBERS.name, |table, record| {
            let member = Member {
                row: place(record, 2, table.summary.rows.len())?,
                stack: optional_place(record, 3, table.stacks)?,
                scope: optional_place(record, 4, table.scopes)?,
                counts: table.metrics(record)?,
            };
            Ok((record.get(1)?, member))
        });
        let mut bundles = Bundles::default();
        for member in members {
            let (bundle, member) = member?;
            bundles.entry(bundle).or_default().0.push(member);
        }
        for (members, layout) in bundles.values_mut() {
            let rows = members.iter().map(|member| &self.summary().rows[member.row]);
            let times = rows.map(|row| row.time_ns().filter(|_| row.kind != WorkKind::Region));
            *layout = Layout::new(times);
        }
        Ok(bundles)
    }
}
