//! Which of a compilation's images a GPU would load, by the rules of its driver.

use crate::Target;
use crate::target::Limits;

/// Tegra's GPUs share no machine code with any other.
const TEGRAS: [u32; 5] = [53, 62, 72, 87, 101];

/// A GPU that the user asked about.
pub struct Wanted<'a> {
    pub name: &'a str,
    pub target: Option<Target>,
}

impl<'a> Wanted<'a> {
    pub fn new(name: &'a str) -> Self {
        Self { name, target: Target::find(name).ok() }
    }

    /// Whether this names the target. `gfx90a` names `gfx90a:xnack+`, and `sm_90` names `sm_90a`.
    pub fn names(&self, arch: &str) -> bool {
        let name = self.name;
        let is_exact = name.contains(':') || name.starts_with("sm_") && name.ends_with(['a', 'f']);
        name.eq_ignore_ascii_case(arch)
            || name.eq_ignore_ascii_case(processor(arch))
            || !is_exact && self.target.is_some() && self.target == Target::find(arch).ok()
    }

    /// How well machine code for `arch` suits the GPU, the higher the better; `None` if it does
    /// not run there.
    pub fn suitability(&self, arch: &str) -> Option<u32> {
        if self.names(arch) {
            return Some(u32::MAX);
        }
        let target = self.target?;
        match target.limits {
            Limits::Amd(limits) => {
                let is_own = processor(arch) == target.name();
                let is_generic = limits.generic.as_deref() == Some(processor(arch));
                ((is_own || is_generic) && !features_clash(self.name, arch))
                    .then_some(is_own.into())
            }
            Limits::Nvidia(_) => {
                let (gpu, code) = (Sm::parse(target.name())?, Sm::parse(arch)?);
                code.runs_on(gpu.number).then_some(code.number * 2 + u32::from(code.is_specific()))
            }
        }
    }

    /// Whether the GPU's driver can compile PTX that was written for `arch`.
    pub fn compiles_ptx(&self, arch: &str) -> bool {
        let gpu = self.target.and_then(|target| Sm::parse(target.name()));
        gpu.zip(Sm::parse(arch)).is_some_and(|(gpu, code)| match code.is_specific() {
            true => code.runs_on(gpu.number),
            false => code.number <= gpu.number,
        })
    }
}

/// A target without its features, such as `:xnack+`.
pub fn processor(arch: &str) -> &str {
    arch.split(':').next().unwrap_or_default()
}

/// Whether one has a feature on that the other has off.
fn features_clash(a: &str, b: &str) -> bool {
    let name = |feature: &str| feature.trim_end_matches(['+', '-']).to_ascii_lowercase();
    a.split(':').skip(1).any(|a| {
        b.split(':').skip(1).any(|b| name(a) == name(b) && a.ends_with('+') != b.ends_with('+'))
    })
}

/// One of NVIDIA's targets. `a` is for one architecture alone, and `f` for the rest of its family.
struct Sm<'a> {
    number: u32,
    suffix: &'a str,
}

impl<'a> Sm<'a> {
    fn parse(arch: &'a str) -> Option<Self> {
        let rest = arch.strip_prefix("sm_")?;
        let digits = rest.trim_end_matches(['a', 'f']);
        Some(Self { number: digits.parse::<u16>().ok()?.into(), suffix: &rest[digits.len()..] })
    }

    fn is_specific(&self) -> bool {
        !self.suffix.is_empty()
    }

    fn runs_on(&self, gpu: u32) -> bool {
        let is_later_of_family = gpu / 10 == self.number / 10 && gpu > self.number;
        let has_tegra = TEGRAS.contains(&gpu) || TEGRAS.contains(&self.number);
        gpu == self.number || is_later_of_family && self.suffix != "a" && !has_tegra
    }
}
