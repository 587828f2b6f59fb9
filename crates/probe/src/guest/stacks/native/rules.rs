//! How to find a frame's caller, from its library's `.eh_frame`.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Operation, Register, RegisterRule,
    UnwindContext, UnwindExpression, UnwindSection,
};

use super::super::loader::Library;

#[cfg(target_arch = "x86_64")]
const SP_AND_FP: (Register, Register) = (gimli::X86_64::RSP, gimli::X86_64::RBP);
#[cfg(target_arch = "aarch64")]
const SP_AND_FP: (Register, Register) = (gimli::AArch64::SP, gimli::AArch64::X29);
const SP: Register = SP_AND_FP.0;
const FP: Register = SP_AND_FP.1;

type Section<'a> = EhFrame<gimli::EndianSlice<'a, NativeEndian>>;

/// The canonical frame address (CFA) is the caller's stack pointer.
#[derive(Clone, Copy)]
pub struct Rule {
    pub function: usize,
    pub base: Base,
    /// From the base to the CFA.
    pub offset: isize,
    /// Its slot, from the CFA; `None` in a thread's outermost frame.
    pub return_address: Option<isize>,
    pub saved_fp: SavedFp,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    Sp,
    Fp,
    /// The CFA is stored there, as in a function that realigns its stack.
    BehindFp,
}

/// Where the caller's frame pointer is.
#[derive(Clone, Copy)]
pub enum SavedFp {
    Unchanged,
    FromCfa(isize),
    FromFp(isize),
    Lost,
}

#[derive(Default)]
pub struct Rules {
    context: UnwindContext<usize>,
}

impl Rules {
    /// `None` where there is no table, or it needs other registers, as a signal's frame does.
    ///
    /// # Safety
    /// The library must stay mapped during the call.
    pub unsafe fn at(&mut self, library: &Library, address: usize) -> Option<Rule> {
        let index_at = library.segments(libc::PT_GNU_EH_FRAME).next()?.start;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index_at as u64);
        // SAFETY: the caller's promise.
        let index = EhFrameHdr::new(unsafe { library.bytes_from(index_at) }?, NativeEndian);
        let index = index.parse(&bases, 8).ok()?;
        let section_at = index.eh_frame_ptr().direct().ok()?;
        let bases = bases.set_eh_frame(section_at);
        // SAFETY: the caller's promise.
        let bytes = unsafe { library.bytes_from(section_at as usize) }?;
        let mut section = EhFrame::new(bytes, NativeEndian);
        if cfg!(target_arch = "aarch64") {
            section.set_vendor(gimli::Vendor::AArch64);
        }

        let (table, address) = (index.table()?, address as u64);
        let entry = table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset);
        let entry = entry.ok().filter(|entry| !entry.is_signal_trampoline())?;
        let row =
            entry.unwind_info_for_address(&section, &bases, &mut self.context, address).ok()?;
        let (base, offset) = match *row.cfa() {
            CfaRule::RegisterAndOffset { register: SP, offset } => (Base::Sp, offset as isize),
            CfaRule::RegisterAndOffset { register: FP, offset } => (Base::Fp, offset as isize),
            CfaRule::RegisterAndOffset { .. } => return None,
            CfaRule::Expression(it) => (Base::BehindFp, offset_from_fp(&section, it, true)?),
        };
        let return_address = match row.register(entry.cie().return_address_register()) {
            RegisterRule::Offset(offset) => Some(offset as isize),
            _ => None,
        };
        let saved_fp = match row.register(FP) {
            RegisterRule::Undefined | RegisterRule::SameValue => SavedFp::Unchanged,
            RegisterRule::Offset(offset) => SavedFp::FromCfa(offset as isize),
            RegisterRule::Expression(it) => {
                offset_from_fp(&section, it, false).map_or(SavedFp::Lost, SavedFp::FromFp)
            }
            _ => SavedFp::Lost,
        };
        let function = entry.initial_address() as usize;
        Some(Rule { function, base, offset, return_address, saved_fp })
    }
}

/// N, if the expression is `fp + N`, or else `*(fp + N)` when `loaded`.
fn offset_from_fp(section: &Section, it: UnwindExpression<usize>, loaded: bool) -> Option<isize> {
    let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
    let mut operations = it.get(section).ok()?.operations(encoding);
    let Operation::RegisterOffset { register: FP, offset, .. } = operations.next().ok()?? else {
        return None;
    };
    if loaded && !matches!(operations.next().ok()??, Operation::Deref { .. }) {
        return None;
    }
    operations.next().ok()?.is_none().then_some(offset as isize)
}
