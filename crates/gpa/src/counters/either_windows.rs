//! `OpenCounterContext` for a client of either family, which have one name for it and tables of
//! one size. Here the structure is passed by its address, which is second in 3.x and third in 4.x.

use super::open::{HardwareInfo, open_3, open_4};
use crate::boundary::{In, Out};
use crate::handles::Handle;
use crate::stamp::Release;
use crate::status::Outcome;

/// 3.x's structure, or 4.x's sample type.
pub type Second = In<HardwareInfo>;
/// 3.x's flags, or 4.x's structure.
pub type Third = In<HardwareInfo>;

/// `fourth` is a byte that 3.x sets to 1, or 4.x's flags.
pub fn open(api: u32, second: Second, third: Third, fourth: u32, out: Out<Handle>) -> Outcome {
    // A number fills only the lower half of its register.
    let [sample_type, flags] = [second, third].map(|it| it.pointer().addr() as u32);
    if sample_type <= u8::MAX.into() {
        return open_4(api, sample_type, third.get()?, fourth, out);
    }
    open_3(super::named_3().unwrap_or(Release::LAST_OF_3), api, second.get()?, flags, out)
}
