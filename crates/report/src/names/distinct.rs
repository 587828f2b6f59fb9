//! Tells apart the kernels of one report that would have the same short name.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use gputally_profile::Row;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::signature::{identifiers, is_word};
use super::{MAX_COLUMNS, fitted, is_number_type, is_telling, label, short, stem};
use crate::text::{fit, printable, width};

/// More words than this would not be read, so a code stands for the rest.
const MOST_WORDS: usize = 3;
const LONGEST_WORD: usize = 24;

/// What makes a kernel, or other work, the same one in all of its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity<'a> {
    name: &'a str,
    /// `None` for work whose name is no C++ name.
    symbol: Option<&'a str>,
    build: Option<u64>,
}

impl<'a> Identity<'a> {
    /// A kernel of which only the demangled name is known.
    pub fn of_kernel(name: &'a str) -> Self {
        Self { name, symbol: Some(""), build: None }
    }
}

impl<'a> From<&'a Row> for Identity<'a> {
    fn from(row: &'a Row) -> Self {
        Self { name: &row.name, symbol: row.symbol.as_deref(), build: row.resources.code }
    }
}

impl<'a> From<&'a gputally_occupancy::Row> for Identity<'a> {
    fn from(row: &'a gputally_occupancy::Row) -> Self {
        Self { name: &row.name, symbol: Some(&row.symbol), build: None }
    }
}

/// The short names of one report, no two alike. Where several would be, each is followed by what
/// sets it apart, as in `elementwise<Gelu> [Half]`.
pub struct ShortNames<'a>(FxHashMap<Identity<'a>, String>);

impl<'a> ShortNames<'a> {
    /// Give it all of a report's rows, so that a kernel has one name in every part of the report.
    pub fn new(rows: impl IntoIterator<Item = impl Into<Identity<'a>>>) -> Self {
        // A range may well have the name of the kernel in it.
        let mut namesakes = BTreeMap::<(String, bool), Vec<Identity>>::new();
        for identity in rows.into_iter().map(Into::into).collect::<FxHashSet<Identity>>() {
            namesakes
                .entry((usual(identity), identity.symbol.is_some()))
                .or_default()
                .push(identity);
        }
        let mut taken: FxHashSet<String> = namesakes
            .iter()
            .filter(|(_, all)| all.len() == 1)
            .map(|(it, _)| it.0.clone())
            .collect();
        let mut names = FxHashMap::default();
        for ((usual, _), mut identities) in namesakes {
            if let [only] = identities[..] {
                names.insert(only, usual);
                continue;
            }
            identities.sort_unstable();
            let words = telling_words(&identities);
            let mut uses = FxHashMap::<&[&str], usize>::default();
            words.iter().for_each(|words| *uses.entry(words).or_default() += 1);
            for (identity, words) in identities.into_iter().zip(&words) {
                let plain = (uses[&words[..]] == 1).then(|| with_words(&usual, words, None));
                let coded =
                    (0..).map(|try_| with_words(&usual, words, Some(code((identity, try_)))));
                let name = plain.into_iter().chain(coded).find(|name| taken.insert(name.clone()));
                names.extend(name.map(|name| (identity, name)));
            }
        }
        Self(names)
    }

    /// A row's name as a table shows it: short, and safe to print.
    pub fn of<'b>(&self, row: impl Into<Identity<'b>>) -> String {
        let (names, identity): (&FxHashMap<Identity, _>, _) = (&self.0, row.into());
        names.get(&identity).cloned().unwrap_or_else(|| usual(identity))
    }
}

/// Short names for work that comes one by one, where a name that was given must stay. The first
/// kernel keeps the plain name, and each later namesake is followed by what sets it apart.
#[derive(Default)]
pub struct LiveNames(Vec<GivenName>);

struct GivenName {
    name: String,
    symbol: Option<String>,
    build: Option<u64>,
    usual: String,
    given: String,
}

impl GivenName {
    fn identity(&self) -> Identity<'_> {
        Identity { name: &self.name, symbol: self.symbol.as_deref(), build: self.build }
    }
}

impl LiveNames {
    /// It keeps each name that it has given, so ask for a bounded number.
    pub fn of(&mut self, name: &str, symbol: Option<&str>, build: Option<u64>) -> String {
        let new = Identity { name, symbol, build };
        if let Some(known) = self.0.iter().find(|it| it.identity() == new) {
            return known.given.clone();
        }
        let usual = usual(new);
        let rivals = || self.0.iter().filter(|it| it.symbol.is_some() == symbol.is_some());
        let namesakes = rivals().filter(|it| it.usual == usual).map(GivenName::identity);
        let words =
            telling_words(&Vec::from_iter(namesakes.chain([new]))).pop().unwrap_or_default();
        let codes = std::iter::once(None).chain((0..).map(|try_| Some(code((new, try_)))));
        let mut names = codes.map(|code| with_words(&usual, &words, code));
        let given = names.find(|name| rivals().all(|it| it.given != *name)).unwrap_or_default();
        let (name, symbol) = (name.into(), symbol.map(String::from));
        self.0.push(GivenName { name, symbol, build, usual, given: given.clone() });
        given
    }
}

fn usual(identity: Identity) -> String {
    if identity.symbol.is_some() { short(identity.name) } else { label(identity.name) }
}

fn code(identity: impl Hash) -> String {
    format!("#{:05x}", FxBuildHasher.hash_one(identity) >> 44)
}

fn with_words(usual: &str, words: &[&str], code: Option<String>) -> String {
    let shown = |word: &&str| fit(&printable(stem(word)), LONGEST_WORD).into_owned();
    let words: Vec<String> = words.iter().map(shown).chain(code).collect();
    if words.is_empty() {
        return usual.into();
    }
    let suffix = format!(" [{}]", words.join(", "));
    format!("{}{suffix}", fit(usual, MAX_COLUMNS - width(&suffix)))
}

/// For each name, the first words in which it differs from the others: number types if those do,
/// then functors, then anything.
fn telling_words<'a>(identities: &[Identity<'a>]) -> Vec<Vec<&'a str>> {
    let firsts = |name: &'a str, is_wanted: fn(&str) -> bool| {
        let mut seen = FxHashSet::default();
        identifiers(name).filter(|word| seen.insert(*word) && is_wanted(word)).collect()
    };
    let readings: [&dyn Fn(&'a str) -> Vec<&'a str>; 3] =
        [&|name| firsts(name, is_number_type), &|name| firsts(name, is_telling), &|name| {
            name.split(|it| !is_word(it) && !"#-".contains(it))
                .filter(|it| !it.is_empty())
                .collect()
        }];
    let mut telling = vec![Vec::new(); identities.len()];
    let mut alike = vec![Vec::from_iter(0..identities.len())];
    for reading in readings {
        let mut words = vec![Vec::new(); identities.len()];
        alike.iter().flatten().for_each(|&it| words[it] = reading(identities[it].name));
        let mut pending: Vec<_> = alike.drain(..).map(|group| (group, 0)).collect();
        while let Some((group, from)) = pending.pop() {
            let longest = group.iter().map(|&it| words[it].len()).max().unwrap_or(0);
            let differs =
                |&at: &usize| group.iter().any(|&it| words[it].get(at) != words[group[0]].get(at));
            let Some(at) = (from..longest).find(differs) else {
                alike.push(group);
                continue;
            };
            let mut by_word = FxHashMap::<_, Vec<usize>>::default();
            for member in group {
                telling[member].extend(words[member].get(at).copied());
                by_word.entry(words[member].get(at)).or_default().push(member);
            }
            let is_open =
                |group: &Vec<usize>| group.len() > 1 && telling[group[0]].len() < MOST_WORDS;
            pending.extend(by_word.into_values().filter(is_open).map(|group| (group, at + 1)));
        }
    }
    telling
}

/// Short names in at most this many columns each, and still no two alike that were not.
pub fn fitted_apart(names: &[String], columns: usize) -> Vec<Cow<'_, str>> {
    let mut cut: Vec<Cow<str>> = names.iter().map(|name| fitted(name, columns)).collect();
    type Recut<'a> = &'a dyn Fn(&str, &str) -> String;
    let recuts: [Recut; 2] =
        [&|name, rival| around_difference(name, rival, columns), &|name, _| {
            let code = code(name);
            format!("{}{code}", fit(name, columns.saturating_sub(code.len())))
        }];
    for recut in recuts {
        let mut alike = FxHashMap::<&str, Vec<usize>>::default();
        cut.iter().enumerate().for_each(|(place, it)| alike.entry(it).or_default().push(place));
        for places in alike.into_values().collect::<Vec<_>>() {
            let first = &names[places[0]];
            let Some(&other) = places.iter().find(|&&it| names[it] != *first) else { continue };
            for place in places.into_iter().filter(|&it| width(&names[it]) > columns) {
                let rival = if names[place] == *first { &names[other] } else { first };
                cut[place] = recut(&names[place], rival).into();
            }
        }
    }
    cut
}

/// The name's head, and then its part from the word in which it first differs from the rival.
fn around_difference(name: &str, rival: &str, columns: usize) -> String {
    let common = name.char_indices().zip(rival.chars()).take_while(|((_, a), b)| a == b);
    let starts = common.filter(|((_, it), _)| !it.is_alphanumeric());
    let start = starts.last().map_or(0, |((at, it), _)| at + it.len_utf8());
    let rest = fit(&name[start..], columns * 2 / 3);
    format!("{}{rest}", fit(&name[..start], columns - width(&rest)))
}
