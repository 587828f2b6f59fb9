//! One calculation, in the words of the command line's options.

use serde::Deserialize;

use crate::{Error, Kernel, Mode, Row, Target, Vendor};

/// The options of `gputally occupancy`, for front ends that take them from a user. Unlike a
/// [`Kernel`], it refuses the other vendor's options.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the option of that name")]
pub struct Question {
    pub arch: String,
    pub workgroup: u32,
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub sgprs: Option<u32>,
    pub lds: Option<u32>,
    pub wave: Option<u32>,
    pub mode: Option<Mode>,
    pub registers: Option<u32>,
    pub shared: Option<u32>,
    pub dynamic_shared: Option<u32>,
    pub barriers: Option<u32>,
    pub carveout: Option<u32>,
    #[serde(default)]
    pub shared_opt_in: bool,
}

impl Question {
    /// The answer, as a row with no name.
    pub fn answer(&self) -> Result<Row, Error> {
        let target = Target::find(&self.arch)?;
        self.refuse_other_vendor(target)?;
        let kernel = Kernel {
            registers: self.vgprs.or(self.registers).unwrap_or(0),
            agprs: self.agprs.unwrap_or(0),
            sgprs: self.sgprs.unwrap_or(0),
            shared_bytes: self.lds.or(self.shared).unwrap_or(0),
            dynamic_shared_bytes: self.dynamic_shared.unwrap_or(0),
            barriers: self.barriers.unwrap_or(1),
            wave_size: self.wave,
            mode: self.mode,
            carveout: self.carveout,
            shared_opt_in: self.shared_opt_in,
            ..Kernel::new(self.workgroup)
        };
        Ok(Row::from(target.occupancy(&kernel)?))
    }

    fn refuse_other_vendor(&self, target: Target) -> Result<(), Error> {
        const NO_MATCH: &str = "leave it out";
        let amd = [
            (self.vgprs.is_some(), "vgprs", "use `registers`"),
            (self.lds.is_some(), "lds", "use `shared`"),
            (self.agprs.is_some(), "agprs", NO_MATCH),
            (self.sgprs.is_some(), "sgprs", NO_MATCH),
            (self.mode.is_some(), "mode", NO_MATCH),
        ];
        let nvidia = [
            (self.registers.is_some(), "registers", "use `vgprs`"),
            (self.shared.is_some(), "shared", "use `lds`"),
            (self.barriers.is_some(), "barriers", NO_MATCH),
            (self.carveout.is_some(), "carveout", NO_MATCH),
            (self.shared_opt_in, "shared-opt-in", NO_MATCH),
        ];
        let (others, other, own) = match target.vendor() {
            Vendor::Amd => (nvidia, "NVIDIA", "AMD"),
            Vendor::Nvidia => (amd, "AMD", "NVIDIA"),
        };
        match others.iter().find(|(is_given, ..)| *is_given) {
            Some((_, option, fix)) => Err(Error::Input(format!(
                "the option `{option}` is for {other} targets, and {target} is {own}'s; {fix}"
            ))),
            None => Ok(()),
        }
    }
}
