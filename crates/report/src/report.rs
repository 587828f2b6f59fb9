//! What every output is made from: one or more profiles, merged.

use std::path::{Path, PathBuf};

use gputally_profile::{
    ByCode, Error, Grouping, Merger, Mode, Profile, Roster, Row, SiteMerger, Sites, Stack, Summary,
};

use crate::findings::{self, Finding};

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
    /// The first profile, for its timeline. Its launches refer to its own summary.
    pub profile: Profile,
    /// How many profiles there are.
    pub profiles: usize,
    /// The first of them that was made in light mode, and so has no launches.
    pub light: Option<PathBuf>,
    others: Vec<PathBuf>,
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
            others: vec![],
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
        profile: Profile,
        others: &[PathBuf],
        rows: Rows,
    ) -> Result<Self, Error> {
        let (summary, profiles, others) = (Summary::default(), others.len() + 1, others.to_vec());
        let report = Self {
            summary,
            profile,
            profiles,
            light: None,
            others,
            sites: Sites::default(),
            open,
            rows,
        };
        let mut merger = match rows {
            Rows::Work(grouping) => Merger::new(grouping),
            Rows::Ranges(_) | Rows::Code(_) => Merger::new(Grouping::Name),
        };
        let mut sites = SiteMerger::default();
        let (mut light, mut roster) = (None, Roster::default());
        report.each_profile(|profile| {
            roster.admit(profile.path(), profile.summary())?;
            light = light.take().or_else(|| path_if_light(profile));
            match rows {
                Rows::Work(_) | Rows::Code(_) => sites.add(profile, &merger.add(profile.summary())),
                Rows::Ranges(depth) => _ = merger.add(&profile.by_range(depth)?),
            }
            Ok::<_, Error>(())
        })?;
        let mut summary = merger.finish();
        summary.notices.extend(roster.finish()?);
        let mut sites = sites.finish(&summary);
        if let Rows::Code(by) = rows {
            (summary, sites) = sites.regroup(&summary, by);
        }
        Ok(Self { summary, light, sites, ..report })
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

    /// Visits the profiles, of which only one more than the first is open at a time.
    pub fn each_profile<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&Profile) -> Result<(), E>,
    ) -> Result<(), E> {
        visit(&self.profile)?;
        self.others.iter().try_for_each(|path| visit(&(self.open)(path)?.cut(self.profile.part())?))
    }
}

fn path_if_light(profile: &Profile) -> Option<PathBuf> {
    (profile.summary().run.mode == Mode::Light).then(|| profile.path().to_owned())
}
