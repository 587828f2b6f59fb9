//! The kernels of a relocatable cubin whose resources NVIDIA's device linker has yet to settle. It
//! gives a kernel the most registers and barriers of any callee, and all shared memory within reach.

use object::elf::{self, FileHeader64};
use object::read::elf::{SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as Le, SymbolIndex};
use rustc_hash::FxHashMap;

use super::Error;
use super::fields::{Budget, Fields};
use crate::demangle;

const IS_SHARED: u8 = 0x40;
/// The driver supplies these, within the caller's registers.
const DRIVER_FUNCTIONS: [&[u8]; 4] = [b"vprintf", b"malloc", b"free", b"__assertfail"];
/// In `.nv.callgraph`, the pairs after this one begin with a function that calls through a pointer.
const INDIRECT_CALLERS: (u32, u32) = (0, -3_i32 as u32);

type Elf = FileHeader64<Le>;

/// What each function still needs, by the index of its code's section.
pub fn needs<'a>(
    bytes: &'a [u8],
    sections: &SectionTable<'a, Elf>,
    symbols: &SymbolTable<'a, Elf>,
) -> Result<FxHashMap<u32, String>, Error> {
    let (mut needs, mut budget) = (FxHashMap::default(), Budget::for_file(bytes));
    let symbol_at =
        |index: u32| symbols.symbol(SymbolIndex(index as usize)).map_err(Error::corrupt);
    for section in sections.iter() {
        let entry_size = match section.sh_type(Le) {
            elf::SHT_REL => size_of::<elf::Rel64<Le>>(),
            elf::SHT_RELA => size_of::<elf::Rela64<Le>>(),
            _ => continue,
        };
        let code = section.sh_info(Le);
        let entries = budget.spend(section.data(Le, bytes).map_err(Error::corrupt)?)?;
        for entry in entries.chunks_exact(entry_size) {
            let symbol = symbol_at(Fields::new(entry, "a relocation").u32(12)?)?;
            let home = u32::from(symbol.st_shndx(Le));
            let is_own_shared = sections
                .section(object::SectionIndex(home as usize))
                .is_ok_and(|home| home.sh_info(Le) == code);
            // Dynamic shared memory has no size.
            let is_shared = symbol.st_other() & IS_SHARED != 0 && symbol.st_size(Le) > 0;
            let verb = match symbol.st_type() {
                _ if needs.contains_key(&code) => break,
                elf::STT_FUNC if home != code => "calls",
                _ if is_shared && !is_own_shared => "uses the shared variable",
                _ => continue,
            };
            let name = symbols.symbol_name(Le, symbol).map_err(Error::corrupt)?;
            if !DRIVER_FUNCTIONS.contains(&name) {
                let name = demangle(&String::from_utf8_lossy(budget.spend(name)?));
                needs.insert(code, format!("it {verb} {name}"));
            }
        }
    }

    if let Some((_, graph)) = sections.section_by_name(Le, b".nv.callgraph") {
        let mut is_indirect = false;
        for pair in graph.data(Le, bytes).map_err(Error::corrupt)?.chunks_exact(8) {
            let pair = Fields::new(pair, "a call graph");
            let (caller, callee) = (pair.u32(0)?, pair.u32(4)?);
            if caller == 0 {
                is_indirect = (caller, callee) == INDIRECT_CALLERS;
            } else if is_indirect {
                let code = symbol_at(caller)?.st_shndx(Le).into();
                needs.entry(code).or_insert_with(|| "it calls through a pointer".into());
            }
        }
    }
    Ok(needs)
}
