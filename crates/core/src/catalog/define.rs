//! Turns the statements of a catalog file into counters.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::notation::{self, Kind, Statement};
use super::{Catalog, Counter, Event, EventName, EventRun, Hardware, Source, key};
use crate::formula::{self, Expr, Fault};
use crate::{Error, Result};

/// The most operations in all of a file's counters, with the formulas that they name written out.
const MAX_FILE_OPERATIONS: u32 = 10_000_000;

impl Catalog {
    /// Adds the counters of a catalog file, or none if it has a fault. `file` is for messages.
    pub fn define(&mut self, file: &str, text: &str) -> Result<()> {
        let before = Arc::clone(&self.hardware);
        self.try_define(text).map_err(|Fault { cause, line }| {
            self.hardware = before;
            Error::BadCatalog { file: file.into(), line: line.unwrap_or(1), cause }
        })
    }

    /// How many of the first words of a catalog file name something here. Of the faults that
    /// several catalogs find in a file, that of the one which knows most of it is the true one.
    #[doc(hidden)]
    pub fn words_known(&self, text: &str) -> usize {
        let words = text.split(|it| !formula::is_name_character(it)).filter(|it| !it.is_empty());
        words.take(2000).filter(|word| self.resolve(word).is_some()).count()
    }

    fn try_define(&mut self, text: &str) -> Result<(), Fault> {
        let (events, statements): (Vec<_>, Vec<_>) = (notation::read(text, &self.tags)?
            .into_iter())
        .partition(|statement| statement.kind == Kind::Event);
        for event in &events {
            name_event(Arc::make_mut(&mut self.hardware), event)
                .map_err(|cause| at(event, cause))?;
        }
        let mut scope = Scope::new(self, &statements)?;
        let (mut counters, mut size) = (Vec::new(), 0);
        for (index, statement) in statements.iter().enumerate() {
            let expr = scope.formula(index, 0)?;
            if statement.kind == Kind::Counter {
                size += expr.size();
                if size > MAX_FILE_OPERATIONS {
                    let cause =
                        format!("the file's counters have over {MAX_FILE_OPERATIONS} operations");
                    return Err(at(statement, cause));
                }
                counters.push(counter(statement, expr).map_err(|cause| at(statement, cause))?);
            }
        }
        counters.into_iter().for_each(|counter| self.add(counter));
        Ok(())
    }

    /// What a name that the file does not define stands for.
    fn resolve(&self, name: &str) -> Option<Expr> {
        if let Some((first, count)) =
            name.contains('.').then(|| self.hardware.find_run(name)).flatten()
        {
            return Some(Expr::events(EventRun { first: Event::Hardware(first), count }));
        }
        let counter = || self.lookup(name).map(|counter| counter.expr.clone());
        self.constants.get(&key(name)).cloned().map(Expr::constant).or_else(counter)
    }
}

fn at(statement: &Statement, cause: String) -> Fault {
    Fault { cause, line: Some(statement.line) }
}

/// `event BLOCK.NAME = NUMBER`, and then perhaps GPUPerfAPI's name for it.
fn name_event(hardware: &mut Hardware, statement: &Statement) -> Result<(), String> {
    let form = || "an event is named as in `event TA.BUSY = 15`".to_owned();
    let (block, name) = statement.name.split_once('.').ok_or_else(form)?;
    let index =
        hardware.find_block(block).ok_or_else(|| format!("this device has no block {block}"))?;
    let block = &mut hardware.blocks[usize::from(index)];
    let (number, gpa_name) = match statement.body.split_whitespace().collect::<Vec<_>>()[..] {
        [number] => (number, name),
        [number, gpa_name] => (number, gpa_name),
        _ => return Err(form()),
    };
    let number: u16 = number.parse().map_err(|_| form())?;
    if number >= block.events {
        return Err(format!("{} has {} events, numbered from 0", block.name, block.events));
    }
    if !name.starts_with(char::is_alphabetic) || block.names.len() >= 2 * usize::from(block.events)
    {
        return Err(format!("give each event of {} a name that begins with a letter", block.name));
    }
    if let Some(named) = block.names.iter().find(|named| named.name.eq_ignore_ascii_case(name)) {
        return Err(format!("{} is event {} already", statement.name, named.number));
    }
    block.names.push(EventName { number, name: name.into(), gpa_name: gpa_name.into() });
    Ok(())
}

fn counter(statement: &Statement, expr: Expr) -> Result<Counter, String> {
    let name = statement.name;
    if expr.width() > 1 {
        return Err(format!(
            "{name} has a value for each of {} instances: put sum(), avg() or max() around them",
            expr.width()
        ));
    }
    let unit = statement.unit.ok_or_else(|| {
        format!("{name} has no unit: add a line such as `unit items`, `unit bytes` or `unit ratio`")
    })?;
    let plain = Counter::new(name, Source::Derived, &statement.body, expr);
    Ok(Counter {
        group: statement.group.into(),
        description: statement.about.as_ref().into(),
        unit,
        data_type: statement.data_type.unwrap_or(plain.data_type),
        uuid: statement.uuid.unwrap_or(plain.uuid),
        ..plain
    })
}

/// A file's formulas, which may name one another in any order.
struct Scope<'a> {
    catalog: &'a Catalog,
    statements: &'a [Statement<'a>],
    indices: FxHashMap<Box<str>, usize>,
    done: Vec<Option<Expr>>,
    /// The statements being read, outermost first.
    reading: Vec<usize>,
}

impl<'a> Scope<'a> {
    fn new(catalog: &'a Catalog, statements: &'a [Statement<'a>]) -> Result<Self, Fault> {
        let mut indices = FxHashMap::default();
        for (index, statement) in statements.iter().enumerate() {
            let name = statement.name;
            if let Some(first) = indices.insert(key(name), index) {
                let line = statements[first].line;
                return Err(at(statement, format!("{name} is defined on line {line} already")));
            }
            if catalog.listed(name).is_some() || catalog.hardware.find_run(name).is_some() {
                return Err(at(statement, format!("this device has {name} already: rename it")));
            }
        }
        Ok(Self {
            catalog,
            statements,
            indices,
            done: vec![None; statements.len()],
            reading: vec![],
        })
    }

    fn formula(&mut self, index: usize, depth: usize) -> Result<Expr, Fault> {
        if let Some(expr) = &self.done[index] {
            return Ok(expr.clone());
        }
        let statements = self.statements;
        if let Some(start) = self.reading.iter().position(|reading| *reading == index) {
            let cycle = self.reading[start..].iter().chain([&index]);
            let names: Vec<_> = cycle.map(|index| statements[*index].name).collect();
            return Err(format!("these formulas form a cycle: {}", names.join(" -> ")).into());
        }
        self.reading.push(index);
        let statement = &statements[index];
        let expr =
            formula::parse(&statement.body, depth, &mut |name, depth| self.name(name, depth))
                .map_err(|fault| Fault { line: fault.line.or(Some(statement.line)), ..fault })?;
        self.reading.pop();
        Ok(self.done[index].insert(expr).clone())
    }

    fn name(&mut self, name: &str, depth: usize) -> Result<Expr, Fault> {
        if let Some(index) = self.indices.get(&key(name)) {
            return self.formula(*index, depth);
        }
        self.catalog.resolve(name).ok_or_else(|| self.explain_miss(name).into())
    }

    fn explain_miss(&self, name: &str) -> String {
        let Error::UnknownCounter { near, .. } = self.catalog.explain_miss(name) else {
            return self.catalog.explain_miss(name).to_string();
        };
        let own = self.statements.iter().map(|statement| statement.name);
        let near: Vec<_> = super::nearest(name, own.chain(near.iter().map(String::as_str)));
        format!("there is no event or counter named {name:?}{}", crate::error::did_you_mean(&near))
    }
}
