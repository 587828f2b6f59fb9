//! The file's columns in RCP's order, each tied to its field for both reading and writing.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;

use super::{Dispatch, escape};

pub const KERNEL_NAME: &str = "Kernel Name";
/// The last two columns came with a later version.
pub const REQUIRED: usize = 24;
pub const OCCUPANCY: usize = 23;

pub struct Column {
    pub name: &'static str,
    pub get: fn(&Dispatch) -> &dyn Cell,
    pub get_mut: fn(&mut Dispatch) -> &mut dyn Cell,
}

macro_rules! columns {
    ($($field:ident: $name:expr,)*) => {
        [$(Column { name: $name, get: |it| &it.$field, get_mut: |it| &mut it.$field }),*]
    };
}

pub const COLUMNS: [Column; 26] = columns! {
    thread: "Thread ID",
    kernel: KERNEL_NAME,
    device: "Device Name",
    compute_units: "Number of compute units",
    max_waves: "Max. number of wavefronts per CU",
    max_groups: "Max. number of work-group per CU",
    max_vgprs: "Max. number of VGPR",
    max_sgprs: "Max. number of SGPR",
    max_lds_bytes: "Max. amount of LDS",
    vgprs: "Number of VGPR used",
    sgprs: "Number of SGPR used",
    lds_bytes: "Amount of LDS used",
    wave_size: "Size of wavefront",
    workgroup: "Work-group size",
    waves_per_group: "Wavefronts per work-group",
    max_workgroup: "Max work-group size",
    max_waves_per_group: "Max wavefronts per work-group",
    global_size: "Global work size",
    max_global_size: "Maximum global work size",
    vgpr_limited_waves: "Nbr VGPR-limited waves",
    sgpr_limited_waves: "Nbr SGPR-limited waves",
    lds_limited_waves: "Nbr LDS-limited waves",
    workgroup_limited_waves: "Nbr of WG-limited waves",
    occupancy_percent: "Kernel occupancy",
    generation: "Graphics IP Version",
    simds: "Number of SIMDs per CU",
};

/// The column with this name, whatever its letter case, spacing and punctuation.
pub fn find(name: &str) -> Option<usize> {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    COLUMNS.iter().position(|column| letters(column.name) == letters(name))
}

pub trait Cell: Display {
    /// Takes its value from a field's text, or says what the text should have been.
    fn read(&mut self, text: &str) -> Result<(), &'static str>;

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{self}")
    }
}

impl Cell for u64 {
    fn read(&mut self, text: &str) -> Result<(), &'static str> {
        // Three zeros could as well be a thousands group.
        let whole = match text.split_once(['.', ',']) {
            Some((whole, "0" | "00")) => whole,
            _ => text,
        };
        *self = whole.parse().map_err(|_| "a whole number in plain digits")?;
        Ok(())
    }
}

impl Cell for u32 {
    fn read(&mut self, text: &str) -> Result<(), &'static str> {
        let mut wide = 0_u64;
        wide.read(text)?;
        *self = wide.try_into().map_err(|_| "a number that fits 32 bits")?;
        Ok(())
    }
}

impl Cell for f64 {
    fn read(&mut self, text: &str) -> Result<(), &'static str> {
        let number = text.trim_end_matches('%').trim_end().replace(',', ".").parse().ok();
        *self = number.filter(|it| (-100.0..=100.0).contains(it)).ok_or("a percentage")?;
        Ok(())
    }
}

impl Cell for Arc<str> {
    /// Keeps the allocation when the name is the same, as it mostly is from line to line.
    fn read(&mut self, text: &str) -> Result<(), &'static str> {
        let name = escape::restore(text);
        if **self != *name {
            *self = name.into();
        }
        Ok(())
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(escape::name(self).as_bytes())
    }
}
