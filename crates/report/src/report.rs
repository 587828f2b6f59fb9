//! What every output is made from: one or more profiles, merged.

use std::path::Path;

use gputally_profile::{Error, Grouping, Merger, Profile, Summary};

/// Profiles, ready to be shown.
#[derive(Debug)]
pub struct Report {
    /// The rows of all the profiles, grouped.
    pub summary: Summary,
    /// The first profile, for its timeline. Its launches refer to its own summary.
    pub profile: Profile,
    /// How many profiles there are.
    pub profiles: usize,
}

impl Report {
    /// Of one profile, with the rows of like devices added up.
    pub fn new(profile: Profile) -> Self {
        let summary = Merger::merge([profile.summary()], Grouping::Shape);
        Self { summary, profile, profiles: 1 }
    }

    /// Of a profile and further ones, which are open only one at a time.
    pub fn merged(
        profile: Profile,
        others: impl IntoIterator<Item = impl AsRef<Path>>,
        grouping: Grouping,
    ) -> Result<Self, Error> {
        let mut merger = Merger::new(grouping);
        merger.add(profile.summary());
        let mut profiles = 1;
        for path in others {
            merger.add(Profile::open(path.as_ref())?.summary());
            profiles += 1;
        }
        Ok(Self { summary: merger.finish(), profile, profiles })
    }
}
