//! The processes that descend from the program, daemons too.
//!
//! They are found by looking, since adopting orphans would change what `getppid` tells them.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::time::{Duration, Instant};

use gputally_spool::Record;

use super::causes::Causes;
use super::evidence::{Evidence, RunVariables, Wiring};
use super::procfs::{self, Environment, Stat};

pub struct Family {
    variables: RunVariables,
    /// The machine's other processes.
    strangers: HashSet<u32>,
    members: BTreeMap<u32, Member>,
    causes: Causes,
    has_recorded: bool,
    start_ns: u64,
}

pub struct Member {
    pub evidence: Evidence,
    /// The CPU time that it took between the last two looks, in hundredths of a second.
    pub recent_cpu_time: u64,
    pub stat: Stat,
    born: Instant,
    next_update: Instant,
}

impl Family {
    /// Called before the program starts.
    pub fn new(variables: RunVariables) -> Self {
        let (strangers, members) = (procfs::pids().into_iter().collect(), BTreeMap::new());
        let (causes, start_ns) = (Causes::default(), gputally_spool::now_ns());
        Self { variables, strangers, members, causes, has_recorded: false, start_ns }
    }

    /// Takes in the program. False if `/proc` does not show it, or is another namespace's.
    pub fn found(&mut self, pid: u32) -> bool {
        let stat = procfs::stat(pid).filter(|stat| stat.parent == std::process::id());
        self.members.extend(stat.map(|stat| (pid, Member::new(pid, stat))));
        !self.members.is_empty()
    }

    /// Those that were running at the last look.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.members.values()
    }

    /// Whether any process has been seen to write to the spool.
    pub fn has_recorded(&self) -> bool {
        self.has_recorded
    }

    /// Looks at the machine's processes. False if one may have been missed while it changed.
    pub fn look(&mut self) -> bool {
        let pids = procfs::pids();
        let present: HashSet<_> = pids.iter().collect();
        self.strangers.retain(|pid| present.contains(pid));
        let mut is_complete = true;
        for pid in pids {
            if !self.strangers.contains(&pid) && !self.members.contains_key(&pid) {
                is_complete &= self.classify(pid).is_some();
            }
        }
        for (pid, mut member) in mem::take(&mut self.members) {
            let Some(stat) = procfs::stat(pid).filter(|stat| !stat.has_ended) else {
                self.causes.consider(&member.evidence);
                is_complete = false;
                continue;
            };
            if stat.name == member.evidence.name {
                member.recent_cpu_time = stat.cpu_time.saturating_sub(member.stat.cpu_time);
                member.stat = stat;
            } else {
                self.causes.consider(&member.evidence);
                member = Member::new(pid, stat);
            }
            member.update_if_due(&self.variables);
            self.has_recorded |= member.evidence.is_recorded;
            self.members.insert(pid, member);
        }
        is_complete
    }

    /// Has the next look examine every member.
    pub fn forget_pauses(&mut self) {
        let now = Instant::now();
        self.members.values_mut().for_each(|member| (member.born, member.next_update) = (now, now));
    }

    /// Why work may be missing, now that the run is over.
    pub fn into_records(mut self) -> Vec<Record> {
        for Member { evidence, .. } in self.members.values() {
            self.causes.consider(evidence);
            self.causes.left_running(evidence);
        }
        self.causes.into_records(self.start_ns)
    }

    /// `None` if it cannot be told yet. An orphan is known by its environment.
    fn classify(&mut self, pid: u32) -> Option<()> {
        let stat = procfs::stat(pid)?;
        let is_member = match stat {
            Stat { has_ended: true, .. } | Stat { is_kernel_thread: true, .. } => false,
            Stat { parent, .. } if self.members.contains_key(&parent) => true,
            _ => match procfs::environment(pid) {
                Environment::Read(found) => {
                    !matches!(self.variables.wiring(&found), Wiring::Cleared | Wiring::InnerRun)
                }
                Environment::Changing => return None,
                Environment::Forbidden => false,
            },
        };
        if is_member {
            self.members.insert(pid, Member::new(pid, stat));
            return Some(());
        }
        self.strangers.insert(pid);
        // It may have forked after the list was made.
        procfs::stat(pid).filter(|stat| !stat.has_ended).map(drop)
    }
}

impl Member {
    fn new(pid: u32, stat: Stat) -> Self {
        let evidence = Evidence { pid, name: stat.name.clone(), ..Evidence::default() };
        let now = Instant::now();
        Self { evidence, recent_cpu_time: 0, stat, born: now, next_update: now }
    }

    /// Reading a process's maps holds up its `mmap` a little, so that gets rarer as it ages.
    fn update_if_due(&mut self, variables: &RunVariables) {
        const LONGEST_PAUSE: Duration = Duration::from_secs(10);
        let now = Instant::now();
        if now >= self.next_update {
            self.evidence.update(variables);
            let pause = (now - self.born) / if self.evidence.is_recorded { 1 } else { 8 };
            self.next_update = now + pause.min(LONGEST_PAUSE);
        }
    }
}
