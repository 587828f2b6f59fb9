//! Splits a catalog file into its statements. `docs/catalog-files.md` describes the notation.

use std::borrow::Cow;

use super::{DataType, Unit, Uuid};
use crate::formula::{Fault, is_name_character};

/// The longest file, in bytes.
pub(super) const MAX_FILE_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Counter,
    Let,
    Event,
}

/// `counter`, `let` or `event`, with the lines that go with it.
#[derive(Debug)]
pub(super) struct Statement<'t> {
    pub kind: Kind,
    pub line: usize,
    pub name: &'t str,
    /// What follows the equals sign.
    pub body: Cow<'t, str>,
    pub group: &'t str,
    pub about: Cow<'t, str>,
    pub unit: Option<Unit>,
    pub data_type: Option<DataType>,
    pub uuid: Option<Uuid>,
}

/// The statements of the sections that apply to a device with these tags.
pub(super) fn read<'t>(text: &'t str, tags: &[String]) -> Result<Vec<Statement<'t>>, Fault> {
    if text.len() > MAX_FILE_BYTES {
        let cause = format!("the file is over {} MiB: split it", MAX_FILE_BYTES >> 20);
        return Err(Fault { cause, line: Some(1) });
    }
    let mut reader =
        Reader { tags, statements: vec![], group: "User", applies: true, open: false, brackets: 0 };
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let lines = text.trim_start_matches('\u{feff}').split(line_end);
    for (number, line) in (1..).zip(lines) {
        reader.line(number, line.trim()).map_err(|cause| Fault { cause, line: Some(number) })?;
    }
    Ok(reader.statements)
}

/// The name after each `counter`, in whatever section, and whatever faults the file has.
pub(super) fn counter_names(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').split(['\n', '\r']).filter_map(|line| {
        let (word, rest) = line.trim_start().split_once(char::is_whitespace)?;
        word.eq_ignore_ascii_case("counter").then_some(rest.split_once('=')?.0.trim())
    })
}

struct Reader<'t, 'c> {
    tags: &'c [String],
    statements: Vec<Statement<'t>>,
    group: &'t str,
    applies: bool,
    /// Whether lines still belong to the last statement.
    open: bool,
    /// How many brackets its formula has open.
    brackets: isize,
}

impl<'t> Reader<'t, '_> {
    fn line(&mut self, number: usize, line: &'t str) -> Result<(), String> {
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword);
        let rest = rest.trim_start();
        if is("when") {
            self.when(without_comment(rest))
        } else if is("group") {
            (self.group, self.open) = (without_comment(rest), false);
            Ok(())
        } else if !self.applies {
            Ok(())
        } else if is("counter") {
            self.begin(Kind::Counter, number, rest)
        } else if is("let") {
            self.begin(Kind::Let, number, rest)
        } else if is("event") {
            self.begin(Kind::Event, number, rest)
        } else if is("about") {
            append(&mut self.counter(word)?.about, rest);
            Ok(())
        } else if ["unit", "type", "uuid"].into_iter().any(is) {
            self.attribute(word, without_comment(rest))
        } else {
            self.continue_formula(without_comment(line))
        }
    }

    fn when(&mut self, tags: &str) -> Result<(), String> {
        if tags.is_empty() {
            return Err("`when` needs architectures, as in `when gfx11 gfx12`, or `all`".into());
        }
        let own = || self.tags.iter().map(String::as_str).chain(["all"]);
        let is_own = |tag: &str| own().any(|own| own.eq_ignore_ascii_case(tag));
        let mut tags = tags.split([' ', '\t', ',']).filter(|tag| !tag.is_empty());
        tags.clone().filter(|tag| !is_own(tag)).try_for_each(super::tags::check)?;
        self.applies = tags.any(is_own);
        self.open = false;
        Ok(())
    }

    fn begin(&mut self, kind: Kind, line: usize, rest: &'t str) -> Result<(), String> {
        let Some((name, body)) = without_comment(rest).split_once('=') else {
            return Err("expected a name, \"=\" and a formula".into());
        };
        let name = name.trim();
        if !name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            || !name.chars().all(is_name_character)
        {
            return Err(format!(
                "{name:?} is not a name: begin with a letter, then use letters, digits, _ and ."
            ));
        }
        (self.open, self.brackets) = (true, brackets_opened(body));
        self.statements.push(Statement {
            kind,
            line,
            name,
            body: body.trim().into(),
            group: self.group,
            about: Cow::default(),
            unit: None,
            data_type: None,
            uuid: None,
        });
        Ok(())
    }

    fn counter(&mut self, keyword: &str) -> Result<&mut Statement<'t>, String> {
        let last =
            self.statements.last_mut().filter(|last| self.open && last.kind == Kind::Counter);
        last.ok_or_else(|| format!("`{keyword}` must follow the line of a `counter`"))
    }

    fn attribute(&mut self, keyword: &str, value: &'t str) -> Result<(), String> {
        let counter = self.counter(keyword)?;
        let repeated = match keyword.to_ascii_lowercase().as_str() {
            "unit" => counter.unit.replace(unit(value)?).is_some(),
            "type" => counter.data_type.replace(data_type(value)?).is_some(),
            _ => counter.uuid.replace(value.parse()?).is_some(),
        };
        if repeated { Err(format!("{} has `{keyword}` twice", counter.name)) } else { Ok(()) }
    }

    /// A formula goes on while a bracket is open, or where a sign ends a line or begins the next.
    fn continue_formula(&mut self, line: &'t str) -> Result<(), String> {
        const SIGNS: [char; 7] = ['+', '-', '*', '/', '<', '>', ','];
        let goes_on = |last: &&mut Statement| {
            let unfinished = last.body.is_empty() || last.body.ends_with(SIGNS);
            self.open && (self.brackets > 0 || unfinished || line.starts_with(SIGNS))
        };
        let Some(last) = self.statements.last_mut().filter(goes_on) else {
            let start: String = line.chars().take(32).collect();
            return Err(format!(
                "expected counter, let, event, group, when, unit, type, about or uuid at \
                 {start:?}: a counter is `counter NAME = FORMULA`, and a comment begins with #"
            ));
        };
        append(&mut last.body, line);
        self.brackets += brackets_opened(line);
        Ok(())
    }
}

fn append<'t>(text: &mut Cow<'t, str>, more: &'t str) {
    if text.is_empty() {
        *text = more.into();
    } else {
        text.to_mut().extend([" ", more]);
    }
}

/// The bytes of `text` that are not in quotes, with their places.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut quoted = false;
    text.bytes().enumerate().filter(move |(_, byte)| {
        quoted ^= *byte == b'"';
        !quoted
    })
}

fn without_comment(text: &str) -> &str {
    if !text.contains('#') {
        return text;
    }
    unquoted(text).find(|(_, byte)| *byte == b'#').map_or(text, |(at, _)| text[..at].trim_end())
}

fn brackets_opened(text: &str) -> isize {
    unquoted(text).map(|(_, byte)| isize::from(byte == b'(') - isize::from(byte == b')')).sum()
}

fn unit(text: &str) -> Result<Unit, String> {
    let found = Unit::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
    found.map(|(unit, _)| *unit).ok_or_else(|| {
        format!(
            "{text:?} is not a unit: there are {}",
            Unit::NAMES.map(|(_, name)| name).join(", ")
        )
    })
}

fn data_type(text: &str) -> Result<DataType, String> {
    match text.to_ascii_lowercase().as_str() {
        "float64" => Ok(DataType::Float64),
        "uint64" => Ok(DataType::Uint64),
        _ => Err(format!("{text:?} is not a type: there are float64 and uint64")),
    }
}
