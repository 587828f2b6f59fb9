//! Hardware whose blocks, events and limits are known, so that passes are planned without a driver.

use std::fmt;
use std::sync::Arc;

use super::{Counter, DataType, Event, EventRun, HardwareEvent, Source};
use crate::formula::Expr;

/// A device's counting hardware.
#[derive(Clone, Debug, Default)]
pub struct Hardware {
    /// Its blocks.
    pub blocks: Vec<Block>,
    /// How many different events the shader blocks count in one pass, over all instances.
    pub max_shader_events: usize,
    /// Whether the driver holds a block's different events, over all of its instances, to what one
    /// instance counts.
    pub limits_whole_blocks: bool,
}

/// One kind of unit that counts events.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Its name in formulas.
    pub name: Arc<str>,
    /// How many of it the device has.
    pub instances: u16,
    /// How many events each instance counts at once: 0 if it cannot be counted.
    pub counters: u16,
    /// Its events are numbered from 0 to one less than this.
    pub events: u16,
    /// The highest event that the driver takes, if it says.
    pub last_countable: Option<u16>,
    /// What the driver calls it, unless the block is not the driver's.
    pub driver_id: Option<u32>,
    /// For a shader block, the stages whose waves it counts. A pass has one such mask.
    pub stage: Option<Stage>,
    /// Whether a one-stage mask filters this block too, so that it cannot be in such a pass.
    pub isolated: bool,
    /// Whether its events are times: a duration, a start and an end, from the bottom of the pipe
    /// (0 to 2) or from its top (3 to 5). Each three share a pass with nothing else.
    pub timing: bool,
    /// The events that have names.
    pub names: Vec<EventName>,
}

/// The names of one event of a block.
#[derive(Clone, Debug)]
pub struct EventName {
    /// Its number.
    pub number: u16,
    /// Its name in formulas, after the block's and a dot.
    pub name: Arc<str>,
    /// Its name in GPUPerfAPI, after the block's, the instance and an underscore.
    pub gpa_name: Arc<str>,
}

/// The shader stages whose waves are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "these are the hardware's names for its stages")]
pub enum Stage {
    All,
    Es,
    Gs,
    Vs,
    Ps,
    Ls,
    Hs,
    Cs,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Block {
    fn named(&self, number: u16) -> Option<&EventName> {
        self.names.iter().find(|named| named.number == number)
    }

    fn number_of(&self, text: &str, name_of: fn(&EventName) -> &str) -> Option<u16> {
        let named = self.names.iter().find(|named| name_of(named).eq_ignore_ascii_case(text));
        let number = || strip_prefix(text, "EVENT_").unwrap_or(text).parse().ok();
        named.map(|named| named.number).or_else(number).filter(|number| *number < self.events)
    }

    fn len(&self) -> usize {
        usize::from(self.instances) * usize::from(self.events)
    }
}

impl Hardware {
    /// The block of an event of this hardware.
    pub fn block(&self, event: HardwareEvent) -> &Block {
        &self.blocks[usize::from(event.block)]
    }

    /// Why an event cannot be counted, if so.
    pub(crate) fn uncountable(&self, event: HardwareEvent) -> Option<String> {
        match self.block(event) {
            Block { name, counters: 0, .. } => {
                Some(format!("the {name} block has no counters for this type of sample"))
            }
            Block { name, last_countable: Some(last), .. } if event.number > *last => {
                Some(format!("the driver counts the events of {name} only up to {last}"))
            }
            _ => None,
        }
    }

    /// The index of the block with this name.
    pub fn find_block(&self, name: &str) -> Option<u16> {
        let found = self.blocks.iter().position(|block| block.name.eq_ignore_ascii_case(name));
        found.map(|index| index as u16)
    }

    /// How many events there are, counting each instance's.
    pub fn event_count(&self) -> usize {
        self.blocks.iter().map(Block::len).sum()
    }

    /// The event at this place, in the order of blocks, then instances, then numbers.
    pub fn event_at(&self, mut index: usize) -> Option<HardwareEvent> {
        for (block, entry) in (0..).zip(&self.blocks) {
            if index < entry.len() {
                let events = usize::from(entry.events);
                let (instance, number) = ((index / events) as u16, (index % events) as u16);
                return Some(HardwareEvent { block, number, instance });
            }
            index -= entry.len();
        }
        None
    }

    /// The inverse of [`Self::event_at`].
    pub fn index_of(&self, event: HardwareEvent) -> usize {
        let before: usize = self.blocks[..event.block.into()].iter().map(Block::len).sum();
        let events = usize::from(self.block(event).events);
        before + usize::from(event.instance) * events + usize::from(event.number)
    }

    /// An event's name over all instances, such as `TA.BUSY` or `TA.17`.
    pub fn name(&self, event: HardwareEvent) -> String {
        let block = self.block(event);
        match block.named(event.number) {
            Some(named) => format!("{}.{}", block.name, named.name),
            None => format!("{}.{}", block.name, event.number),
        }
    }

    /// An event's name as GPUPerfAPI forms it, such as `TA24_PERF_SEL_TA_BUSY` or `TA24_EVENT_17`.
    pub fn gpa_name(&self, event: HardwareEvent) -> String {
        let block = self.block(event);
        let instance = if block.instances > 1 { event.instance.to_string() } else { String::new() };
        match block.named(event.number) {
            Some(named) => format!("{}{instance}_{}", block.name, named.gpa_name),
            None => format!("{}{instance}_EVENT_{}", block.name, event.number),
        }
    }

    pub(crate) fn run_name(&self, first: HardwareEvent, count: u16) -> String {
        let (name, start) = (self.name(first), first.instance);
        match count {
            _ if count == self.block(first).instances => name,
            1 => format!("{name}[{start}]"),
            _ => format!("{name}[{start}..{}]", start + count),
        }
    }

    /// The events of `TA.BUSY` or `TA.15` on every instance, or of GPUPerfAPI's name on one.
    pub(crate) fn find_run(&self, name: &str) -> Option<(HardwareEvent, u16)> {
        let Some((block_name, event)) = name.split_once('.') else {
            return self.find_gpa_name(name).map(|event| (event, 1));
        };
        let block = self.find_block(block_name)?;
        let entry = &self.blocks[usize::from(block)];
        let number = entry.number_of(event, |named| &named.name)?;
        (entry.instances > 0)
            .then_some((HardwareEvent { block, number, instance: 0 }, entry.instances))
    }

    fn find_gpa_name(&self, name: &str) -> Option<HardwareEvent> {
        name.find('_')?;
        (0..).zip(&self.blocks).find_map(|(block, entry)| {
            let (instance, event) = strip_prefix(name, &entry.name)?.split_once('_')?;
            let instance = match instance {
                "" if entry.instances == 1 => 0,
                digits => digits.parse().ok().filter(|instance| *instance < entry.instances)?,
            };
            let number = entry.number_of(event, |named| &named.gpa_name)?;
            Some(HardwareEvent { block, number, instance })
        })
    }

    /// The counter of a raw event: on one instance, as in `TA.15[24]`, or summed over all.
    pub(crate) fn find_counter(&self, name: &str) -> Option<Counter> {
        let Some((all, instance)) = name.strip_suffix(']').and_then(|name| name.split_once('['))
        else {
            return self.find_run(name).and_then(|(first, count)| self.counter(first, count));
        };
        let (first, count) = self.find_run(all)?;
        let offset = instance.parse::<u16>().ok().filter(|offset| *offset < count)?;
        self.counter(HardwareEvent { instance: first.instance + offset, ..first }, 1)
    }

    pub(crate) fn counter(&self, first: HardwareEvent, count: u16) -> Option<Counter> {
        let block = self.block(first);
        let name = self.run_name(first, count);
        let (formula, instances) = match count {
            1 => (name.clone(), format!("on instance {}", first.instance)),
            _ => (format!("sum({name})"), format!("summed over its {count} instances")),
        };
        let expr = Expr::events(EventRun { first: Event::Hardware(first), count }).sum().ok()?;
        let description =
            format!("Event {} of the {} block, {instances}.", first.number, block.name);
        let counter = Counter::new(&name, Source::Hardware, &formula, expr)
            .with_group(Arc::clone(&block.name))
            .with_description(description)
            .with_data_type(DataType::Uint64);
        Some(Counter { gpa_name: (count == 1).then(|| self.gpa_name(first).into()), ..counter })
    }

    /// The first instance of each event that has a name.
    pub(crate) fn named_events(&self) -> impl Iterator<Item = HardwareEvent> {
        let present = (0..).zip(&self.blocks).filter(|(_, entry)| entry.instances > 0);
        present.flat_map(|(block, entry)| {
            let numbers = entry.names.iter().map(|named| named.number);
            numbers.map(move |number| HardwareEvent { block, number, instance: 0 })
        })
    }
}

fn strip_prefix<'t>(text: &'t str, prefix: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
