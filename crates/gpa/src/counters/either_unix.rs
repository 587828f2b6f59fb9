//! `OpenCounterContext` for a client of either family, which have one name for it and tables of
//! one size. Here the structure is passed apart from the registers, so both forms put their other
//! arguments in the same ones.

use super::open::{HardwareInfo, VULKAN_IN_3, VULKAN_IN_4, open_3, open_4};
use crate::boundary::Out;
use crate::handles::Handle;
use crate::release;
use crate::stamp::Release;
use crate::status::Outcome;

/// 3.x's flags, or 4.x's sample type.
pub type Second = u32;
pub type Third = HardwareInfo;

/// `fourth` is a byte that 3.x sets to 1, or 4.x's flags. A call that only 3.x could make is taken
/// as such.
pub fn open(api: u32, second: Second, hardware: Third, fourth: u32, out: Out<Handle>) -> Outcome {
    let only_3_could = api == VULKAN_IN_3 || api < VULKAN_IN_4 && fourth as u8 == 1;
    let likeliest = if only_3_could { Release::LAST_OF_3 } else { Release::NEWEST };
    match release::named().unwrap_or(likeliest) {
        release @ Release(3, _) => open_3(release, api, hardware, second, out),
        _ => open_4(api, second, hardware, fourth, out),
    }
}
