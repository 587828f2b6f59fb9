//! What every output is made from: one or more profiles, merged.

use std::path::{Path, PathBuf};

use gputally_profile::{
    ByCode, Error, Grouping, Merger, Mode, Profile, Roster, Row, SiteMerger, Sites, Stack, Summary,
};

use crate::findings::{self, Finding};
use crate::job::{self, Job, Peak};

/// What makes a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// A kernel, draw, dispatch or copy.
    Work(Grouping),
    /// A path of NVTX ranges or debug labels, down to this depth.
    Ranges(usize),
    /// The code that launched the work.
    Code(ByCode),
}

type Opener = fn(&Path) -> Result<Profile, Error>;

/// Profiles, ready to be shown.
#[derive(Debug)]
pub struct Report {
    /// The rows of all the profiles, grouped.
    pub summary: Summary,
    /// The profile whose timeline and steps are shown: the first, unless another's GPU waits
    /// notably more. Its launches refer to its own summary.
    pub profile: Profile,
    /// How many profiles there are.
    pub profiles: usize,
    /// The first of them that was made in light mode, and so has no launches.
    pub light: Option<PathBuf>,
    /// `None` for a single profile.
    pub(crate) job: Option<Job>,
    /// The others, and how many of them come before the one that is shown.
    others: Vec<PathBuf>,
    shown_at: usize,
    sites: Sites,
    open: Opener,
    rows: Rows,
}

impl Report {
    /// Of one profile, with the rows of like devices added up.
    pub fn new(profile: Profile) -> Self {
        let (mut merger, mut sites) = (Merger::new(Grouping::Shape), SiteMerger::default());
        sites.add(&profile, &merger.add(profile.summary()));
        let summary = merger.finish();
        let sites = sites.finish(&summary);
        let (light, rows) = (path_if_light(&profile), Rows::Work(Grouping::Shape));
        Self {
            summary,
            profile,
            profiles: 1,
            light,
            job: None,
            others: vec![],
            shown_at: 0,
            sites,
            open: Profile::open,
            rows,
        }
    }

    /// Of a profile and further ones.
    pub fn merged(profile: Profile, others: &[PathBuf], rows: Rows) -> Result<Self, Error> {
        Self::merged_by(Profile::open, profile, others, rows)
    }

    /// The same, where `open` makes a profile of each further path.
    pub fn merged_by(
        open: Opener,
        mut profile: Profile,
        others: &[PathBuf],
        rows: Rows,
    ) -> Result<Self, Error> {
        let mut merger = match rows {
            Rows::Work(grouping) => Merger::new(grouping),
            Rows::Ranges(_) | Rows::Code(_) => Merger::new(Grouping::Name),
        };
        let mut sites = SiteMerger::default();
        let (mut light, mut roster) = (None, Roster::default());
        let mut job = (!others.is_empty()).then(Job::default);
        let mut add = |profile: &Profile| {
            roster.admit(profile.path(), profile.summary())?;
            light = light.take().or_else(|| path_if_light(profile));
            match rows {
                Rows::Work(_) | Rows::Code(_) => sites.add(profile, &merger.add(profile.summary())),
                Rows::Ranges(depth) => _ = merger.add(&profile.by_range(depth)?),
            }
            job.iter_mut().try_for_each(|job| job.add(profile))
        };
        add(&profile)?;
        let (mut paths, mut shown_at) = (vec![profile.path().to_owned()], 0);
        for path in others {
            let other = open(path)?.cut(profile.part())?;
            add(&other)?;
            if job::tells_more(&other, &profile)? {
                (profile, shown_at) = (other, paths.len());
            }
            paths.push(path.clone());
        }
        let profiles = paths.len();
        paths.remove(shown_at);
        let mut summary = merger.finish();
        summary.notices.extend(roster.finish()?);
        let mut sites = sites.finish(&summary);
        if let Rows::Code(by) = rows {
            (summary, sites) = sites.regroup(&summary, by);
        }
        Ok(Self {
            summary,
            profile,
            profiles,
            light,
            job,
            others: paths,
            shown_at,
            sites,
            open,
            rows,
        })
    }

    /// What is slow and what to try. The rules are about kernels, so ranges have no findings.
    pub fn findings(&self) -> Result<Vec<Finding>, Error> {
        match self.rows {
            Rows::Work(_) => findings::find(self),
            Rows::Ranges(_) | Rows::Code(_) => Ok(Vec::new()),
        }
    }

    /// The stacks that launched one of the summary's own rows, each with its part of the row, by
    /// falling time. They add up to its calls: those of which nothing is known have an empty stack.
    pub fn sites_of<'a>(
        &'a self,
        row: &'a Row,
    ) -> impl Iterator<Item = (&'a Stack, &'a Row)> + Clone {
        self.sites.of(&self.summary, row)
    }

    /// Whether any launch has a stack.
    pub fn has_sites(&self) -> bool {
        !self.sites.is_empty()
    }

    /// What makes a row of the summary.
    pub fn rows(&self) -> Rows {
        self.rows
    }

    /// Visits the profiles, of which only one more than the shown one is open at a time.
    pub fn each_profile<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&Profile) -> Result<(), E>,
    ) -> Result<(), E> {
        let (before, after) = self.others.split_at(self.shown_at);
        let open = |path: &PathBuf| (self.open)(path)?.cut(self.profile.part());
        before.iter().try_for_each(|path| visit(&open(path)?))?;
        visit(&self.profile)?;
        after.iter().try_for_each(|path| visit(&open(path)?))
    }

    /// Whose timeline and steps are shown, if there are several profiles. It is safe to print.
    pub(crate) fn whose(&self) -> Option<String> {
        self.job.as_ref().map(|_| job::owner(&self.profile))
    }

    /// For each device of each profile.
    pub(crate) fn memory_peaks(&self) -> Result<Vec<Peak>, Error> {
        self.job.as_ref().map_or_else(|| job::peaks(&self.profile), |job| Ok(job.memory.clone()))
    }
}

fn path_if_light(profile: &Profile) -> Option<PathBuf> {
    (profile.summary().run.mode == Mode::Light).then(|| profile.path().to_owned())
}
