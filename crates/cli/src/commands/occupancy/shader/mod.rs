//! Shaders in SPIR-V, which has no register counts: Mesa's RADV compiles them for the chip.

mod compiler;
mod job;
mod pipeline;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use gputally_occupancy::{Kernel, Mode, Row, Target, Vendor, WorkgroupSource, binary};
use gputally_vulkan::spirv::{EntryPoint, Interface, MAGIC, Workgroups};

use self::job::{Job, Stage, Statistics};
pub use self::pipeline::serve;

const LARGEST_BYTES: u64 = 64 << 20;
const MOST_ENTRY_POINTS: usize = 256;

/// A specialization constant's id and value.
#[derive(Clone, Copy)]
pub struct Constant(u32, u32);

impl FromStr for Constant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once('=').and_then(|(id, value)| {
            let value = value.trim();
            let number = value.parse().ok().or(value.parse::<i32>().ok().map(i32::cast_unsigned));
            Some(Self(
                id.trim().parse().ok()?,
                number.or(value.parse::<bool>().ok().map(u32::from))?,
            ))
        });
        parsed.ok_or("give a constant's id and a whole number, true or false, as in 0=64")
    }
}

pub fn is_spirv(path: &Path) -> bool {
    let mut head = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
        && [MAGIC.to_le_bytes(), MAGIC.to_be_bytes()].contains(&head)
}

/// A row for each entry point on each of the options' targets.
pub fn list(
    path: &Path,
    options: &binary::Options,
    constants: &[Constant],
) -> anyhow::Result<binary::Listing> {
    ensure!(
        !options.targets.is_empty(),
        "it is SPIR-V, which has no register counts until it is compiled; name a Radeon with --arch, \
         such as gfx1030"
    );
    ensure!(
        options.dynamic_shared_bytes == 0,
        "a shader has no dynamic shared memory; leave it out"
    );
    let module = Module::read(path)?;
    let mut listing = binary::Listing::default();
    let jobs = module.jobs(options, constants, &mut listing.notes)?;
    for name in &options.targets {
        let target = Target::find(name)?;
        ensure!(
            target.vendor() == Vendor::Amd,
            "shaders are compiled only for AMD's Radeons, and {target} is NVIDIA's"
        );
        listing.served.push(name.clone());
        if listing.targets.iter().any(|done| done == target.name()) {
            continue;
        }
        listing.targets.push(target.name().into());
        for (job, threads) in &jobs {
            let (compiler, statistics) = compiler::run(job, target)?;
            let mut row = row(target, job, *threads, &statistics)?;
            if threads.is_none() && statistics.lds_bytes > 0 {
                let bytes = statistics.lds_bytes;
                listing.notes.push(format!(
                    "on {target}, the {bytes} B of LDS that RADV gives a group of {}'s waves are left out",
                    row.name
                ));
            }
            row.compiler = Some(compiler.into());
            listing.rows.push(row);
        }
    }
    Row::sort_worst_first(&mut listing.rows);
    Ok(listing)
}

struct Module {
    words: Vec<u32>,
    interface: Interface,
    workgroups: Workgroups,
}

impl Module {
    fn read(path: &Path) -> anyhow::Result<Self> {
        ensure!(fs::metadata(path)?.len() <= LARGEST_BYTES, "it is SPIR-V of more than 64 MiB");
        let bytes = fs::read(path)?;
        let is_little = bytes.starts_with(&MAGIC.to_le_bytes());
        let word = if is_little { u32::from_le_bytes } else { u32::from_be_bytes };
        let (words, rest) = bytes.as_chunks();
        let words: Vec<u32> = words.iter().copied().map(word).collect();
        let interface = Interface::read(&words).filter(|_| rest.is_empty());
        let interface =
            interface.context("its SPIR-V is cut short or corrupt; copy or build it again")?;
        let count = interface.entry_points.len();
        ensure!(
            count <= MOST_ENTRY_POINTS,
            "it has {count} entry points, past the limit of {MOST_ENTRY_POINTS}"
        );
        Ok(Self { workgroups: Workgroups::read(&words), words, interface })
    }

    /// What to compile, each with the threads in its workgroup if it has one.
    fn jobs(
        &self,
        options: &binary::Options,
        given: &[Constant],
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Vec<(Job, Option<u32>)>> {
        let settable = &self.interface.integer_constants;
        if let Some(Constant(id, _)) = given.iter().find(|it| !settable.contains(&it.0)) {
            bail!("it has no boolean or 32-bit integer specialization constant with the id {id}");
        }
        let (mut jobs, mut left_out) = (Vec::new(), Vec::new());
        for EntryPoint { name, model } in &self.interface.entry_points {
            let entry = String::from_utf8_lossy(name).into_owned();
            match Stage::of_model(*model) {
                _ if !options.keeps_kernel(&entry) => {}
                None => left_out.push(format!("{entry} is no compute, vertex or fragment shader, so it cannot be compiled by itself")),
                Some(stage) => {
                    let mut constants = given.iter().map(|it| (it.0, it.1)).collect();
                    let threads = (stage == Stage::Compute).then(|| self.threads(name, options.workgroup, &mut constants));
                    let words = self.words.clone();
                    jobs.push((Job { words, entry, stage, constants }, threads.transpose()?));
                }
            }
        }
        ensure!(!jobs.is_empty() || left_out.is_empty(), left_out.join("; "));
        notes.extend(left_out);
        let is_unset = |id: &&u32| jobs.iter().any(|(job, _)| !job.constants.contains_key(id));
        let unset: Vec<_> = settable.iter().filter(is_unset).map(u32::to_string).collect();
        if !unset.is_empty() {
            let ids = unset.join(", ");
            notes.push(format!(
                "its specialization constants ({ids}) have their defaults; --constant ID=N sets one"
            ));
        }
        Ok(jobs)
    }

    /// The size of a workgroup. The wanted one holds if a constant lets it.
    fn threads(
        &self,
        entry: &[u8],
        wanted: Option<u32>,
        constants: &mut BTreeMap<u32, u32>,
    ) -> anyhow::Result<u32> {
        let threads = |constants: &BTreeMap<_, _>| {
            let threads = self.workgroups.threads(entry, |id| constants.get(&id).copied());
            threads.filter(|threads| (1..=1024).contains(threads)).context(
                "its workgroup does not have from 1 to 1024 threads, or is worked out from other \
                 constants; see --constant",
            )
        };
        if let Some((wanted, id)) = wanted.zip(self.workgroups.width_constant(entry)) {
            constants.insert(id, 1);
            let rows = threads(constants)?;
            ensure!(
                wanted % rows == 0,
                "give --workgroup a multiple of {rows}, its workgroup's height and depth"
            );
            constants.insert(id, wanted / rows);
        }
        threads(constants)
    }
}

/// A graphics shader's waves are placed one by one, on a CU.
fn row(
    target: Target,
    job: &Job,
    threads: Option<u32>,
    statistics: &Statistics,
) -> anyhow::Result<Row> {
    let mut kernel = Kernel::new(threads.unwrap_or(statistics.wave_size));
    kernel.launch_bound = Some(kernel.workgroup);
    (kernel.registers, kernel.sgprs) = (statistics.vgprs, statistics.sgprs);
    (kernel.wave_size, kernel.has_trap_handler) = (Some(statistics.wave_size), false);
    kernel.shared_bytes = threads.map_or(0, |_| statistics.lds_bytes);
    kernel.mode = threads.is_none().then_some(Mode::Cu);
    let mut row = Row::from(target.occupancy(&kernel)?);
    row.symbol = match job.stage {
        Stage::Compute => job.entry.as_str().into(),
        Stage::Vertex => format!("{} (vertex)", job.entry).into(),
        Stage::Fragment => format!("{} (fragment)", job.entry).into(),
    };
    (row.name, row.workgroup_source) = (row.symbol.clone(), WorkgroupSource::Required);
    row.scratch_bytes = statistics.scratch_bytes_per_wave.checked_div(statistics.wave_size);
    (row.vgpr_spills, row.sgpr_spills) =
        (Some(statistics.vgpr_spills), Some(statistics.sgpr_spills));
    Ok(row)
}
