//! Every launch in order: those that have a record, and between them the members of replays.

use super::stream::Stream;
use super::tables::replays::Bundles;
use crate::{Error, Fault, Launch, Profile, Replay};

impl Profile {
    /// Every execution, timed or not, and regions too. A profile in light mode has none.
    pub fn launches(&self) -> impl Iterator<Item = Result<Launch, Error>> {
        match Reading::begin(self, self.numbered_replays()) {
            Ok(reading) => Launches { reading: Some(reading), fault: None },
            Err(error) => Launches { reading: None, fault: Some(error) },
        }
    }
}

/// It ends after the first error.
struct Launches<'a, R> {
    reading: Option<Reading<'a, R>>,
    fault: Option<Error>,
}

struct Reading<'a, R> {
    profile: &'a Profile,
    singles: Stream<'a>,
    bundles: Bundles,
    replays: R,
    /// The next replay, with the `rowid` of the launch before it.
    replay: Option<(i64, Replay)>,
    /// How many of its members have been given.
    given: usize,
}

impl<R: Iterator<Item = Result<(i64, Replay), Error>>> Iterator for Launches<'_, R> {
    type Item = Result<Launch, Error>;

    /// One function, so that a launch is made where it is wanted: each move costs as much again.
    fn next(&mut self) -> Option<Self::Item> {
        let Some(reading) = &mut self.reading else { return self.fault.take().map(Err) };
        let error = match reading.next() {
            Ok(launch) => return launch.map(Ok),
            Err(error) => error,
        };
        self.reading = None;
        Some(Err(error))
    }
}

impl<'a, R: Iterator<Item = Result<(i64, Replay), Error>>> Reading<'a, R> {
    fn begin(profile: &'a Profile, mut replays: R) -> Result<Self, Error> {
        let (singles, bundles) = (profile.open_stream("launches")?, profile.bundles()?);
        let replay = replays.next().transpose()?;
        Ok(Self { profile, singles, bundles, replays, replay, given: 0 })
    }

    #[inline(always)]
    fn next(&mut self) -> Result<Option<Launch>, Error> {
        let profile = self.profile;
        let damaged = |error| profile.damaged(error);
        if let Some((after, replay)) = &self.replay
            && (self.given > 0
                || self.singles.next_rowid().map_err(damaged)?.is_none_or(|it| *after < it))
        {
            let missing = || Fault::damaged("a bundle is missing").at(profile.path());
            let (members, layout) = self.bundles.get(&replay.bundle).ok_or_else(missing)?;
            let launch = replay.launch(&members[self.given], layout.place(self.given, replay.span));
            self.given += 1;
            if self.given == members.len() {
                (self.replay, self.given) = (self.replays.next().transpose()?, 0);
            }
            return Ok(Some(launch));
        }
        match self.singles.next_record().map_err(damaged)? {
            Some((table, record)) => Ok(Some(table.launch(&record).map_err(damaged)?)),
            None => Ok(None),
        }
    }
}
