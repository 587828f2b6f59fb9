//! Reads a file as RCP wrote it in any locale, or as a spreadsheet saved it again.

use std::io::Read;

use csv::StringRecord;

use super::columns::{self, COLUMNS, KERNEL_NAME, OCCUPANCY, REQUIRED};
use super::lines::{LONGEST, Lines};
use super::{Dispatch, Error, File, escape, rows};
use crate::Target;

/// The comma is last, since it also appears within numbers.
const SEPARATORS: [u8; 4] = *b";\t|,";
const OLD_FILES_SIMDS: u32 = 4;
const MOST_COLUMNS: usize = 256;

impl File {
    /// Whether a file that begins with these bytes names the columns of an `.occupancy` file.
    #[doc(hidden)]
    pub fn is_recognized(head: impl Read) -> bool {
        read_head(&mut Lines::new(head)).is_ok()
    }

    /// Reads a file in memory, as [`File::read`] does.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes)
    }

    /// Reads a file, a line at a time. Columns are found by name, and the separators of the names
    /// and of the rows are found apart, since RCP mixes them.
    pub fn read(bytes: impl Read) -> Result<Self, Error> {
        let mut lines = Lines::new(bytes);
        let (settings, names) = read_head(&mut lines)?;
        let declared = settings.raw("ListSeparator").and_then(|value| value.bytes().next());
        let separators: Vec<u8> =
            declared.into_iter().filter(u8::is_ascii).chain(SEPARATORS).collect();
        let layout = Layout::new(&names, separators).map_err(|problem| lines.error(problem))?;

        let mut dispatches: Vec<Dispatch> = Vec::new();
        while let Some(line) = lines.next_line()? {
            let line = escape::shield(&line);
            let is_blank = !line.contains(char::is_alphanumeric);
            if !is_blank && !line.trim_start_matches('"').starts_with('#') && line != names {
                let dispatch = layout.dispatch(&line, dispatches.last());
                dispatches.push(dispatch.map_err(|problem| lines.error(problem))?);
            }
        }

        let setting = |key| settings.value(key, layout.separator_of_names);
        let counted: u64 = setting("KernelCount").trim().parse().unwrap_or(0);
        Ok(Self {
            profiler_version: setting("ProfilerVersion"),
            application: setting("Application"),
            arguments: setting("ApplicationArgs"),
            missing_dispatches: counted.saturating_sub(dispatches.len() as u64),
            dispatches,
        })
    }
}

/// The settings, and the line that names the columns.
fn read_head(lines: &mut Lines<impl Read>) -> Result<(Settings, String), Error> {
    let (mut settings, mut length) = (Vec::new(), 0);
    while let Some(line) = lines.next_line()?.filter(|_| length <= LONGEST) {
        let line = escape::shield(&line);
        if names_columns(&line) {
            return Ok((Settings(settings), line));
        }
        length += line.len() + size_of::<String>();
        settings.push(line);
    }
    Err(Error::NoColumns)
}

fn names_columns(line: &str) -> bool {
    let is_setting = line.trim_start_matches('"').starts_with('#');
    let letters = |text: &str| text.to_lowercase().replace([' ', '_', '-'], "");
    let line = letters(line);
    !is_setting
        && [KERNEL_NAME, COLUMNS[OCCUPANCY].name].iter().any(|it| line.contains(&letters(it)))
}

/// The `# Key=value` lines. A spreadsheet may have quoted them, and padded them with empty cells.
struct Settings(Vec<String>);

impl Settings {
    fn raw(&self, key: &str) -> Option<&str> {
        self.0.iter().find_map(|line| {
            let (name, value) = line.trim_start_matches('"').strip_prefix('#')?.split_once('=')?;
            name.trim().eq_ignore_ascii_case(key).then_some(value)
        })
    }

    fn value(&self, key: &str, separator: u8) -> String {
        let raw = self.raw(key).unwrap_or_default();
        let unpadded = raw.trim_end_matches(char::from(separator));
        let is_quoted = self.0.iter().any(|line| line.starts_with('"') && line.ends_with(raw));
        let value =
            if is_quoted { unpadded.trim_end_matches(['"', separator.into()]) } else { unpadded };
        escape::restore(value)
    }
}

/// Which column each field of a line belongs to.
struct Layout {
    columns: Vec<Option<usize>>,
    separators: Vec<u8>,
    separator_of_names: u8,
}

impl Layout {
    fn new(line: &str, separators: Vec<u8>) -> Result<Self, String> {
        let named = |&separator: &u8| {
            let names = split(line, separator);
            (names.iter().take(MOST_COLUMNS).map(columns::find).collect::<Vec<_>>(), separator)
        };
        let best =
            separators.iter().map(named).max_by_key(|(found, _)| found.iter().flatten().count());
        let (columns, separator_of_names) = best.unwrap_or_default();
        for (index, column) in COLUMNS.iter().enumerate() {
            match columns.iter().filter(|&&found| found == Some(index)).count() {
                0 if index < REQUIRED => {
                    return Err(format!("the column {:?} is missing", column.name));
                }
                2.. => return Err(format!("the column {:?} appears twice; keep one", column.name)),
                _ => {}
            }
        }
        Ok(Self { columns, separators, separator_of_names })
    }

    /// `previous` lends its names, so that equal ones share memory.
    fn dispatch(&self, line: &str, previous: Option<&Dispatch>) -> Result<Dispatch, String> {
        let mut dispatch = Dispatch {
            generation: 0,
            simds: OLD_FILES_SIMDS,
            ..previous.cloned().unwrap_or_default()
        };
        for (text, column) in self.fields(line)?.iter().zip(&self.columns) {
            let Some(column) = column.map(|index| &COLUMNS[index]) else { continue };
            (column.get_mut)(&mut dispatch).read(text).map_err(|expected| {
                format!("{:?} is {:?}, but must be {expected}", column.name, escape::restore(text))
            })?;
        }
        if !self.columns.contains(&Some(REQUIRED)) {
            dispatch.generation = match previous {
                Some(previous) if previous.device == dispatch.device => previous.generation,
                _ => Target::find(&dispatch.device).map_or(0, rows::generation),
            };
        }
        Ok(dispatch)
    }

    fn fields(&self, line: &str) -> Result<StringRecord, String> {
        let needed = self.columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let count = |separator: u8| line.bytes().filter(|&byte| byte == separator).count() + 1;
        let separator =
            self.separators.iter().copied().find(|&separator| count(separator) >= needed);
        let separator =
            separator.or_else(|| self.separators.iter().copied().max_by_key(|&it| count(it)));
        let fields = split(line, separator.unwrap_or(b','));

        let filled =
            (0..fields.len()).rfind(|&index| !fields[index].is_empty()).map_or(0, |last| last + 1);
        let expected = self.columns.len();
        if separator == Some(b',') && filled == needed + 1 && needed == expected {
            Ok(self.rejoin_decimal_comma(&fields))
        } else if filled > expected {
            Err(format!(
                "it has {filled} fields for {expected} columns; write a comma in a name as &comma;"
            ))
        } else if fields.len() < needed {
            Err(format!(
                "it has {} fields for {expected} columns; is the file cut short?",
                fields.len()
            ))
        } else {
            Ok(fields)
        }
    }

    /// Only the occupancy has decimals. Had a name's comma made the extra field, text would now
    /// stand in a column of numbers, which is refused.
    fn rejoin_decimal_comma(&self, fields: &StringRecord) -> StringRecord {
        let mut fields: Vec<String> = fields.iter().map(str::to_owned).collect();
        if let Some(whole) = self.columns.iter().position(|&column| column == Some(OCCUPANCY)) {
            let decimals = fields.remove(whole + 1);
            fields[whole] = format!("{}.{decimals}", fields[whole]);
        }
        fields.into()
    }
}

fn split(line: &str, separator: u8) -> StringRecord {
    if !line.contains('"') {
        return line.split(char::from(separator)).map(|field| field.trim_ascii()).collect();
    }
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).delimiter(separator).trim(csv::Trim::Fields);
    reader.from_reader(line.as_bytes()).records().next().and_then(Result::ok).unwrap_or_default()
}
