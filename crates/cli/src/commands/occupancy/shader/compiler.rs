//! Runs RADV in a process of its own. It takes the chip from its environment, and aborts on a chip
//! that it lacks and on some wrong modules.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use gputally_occupancy::Target;
use gputally_report::text::{fit, printable};

use super::job::{Job, Progress, Statistics};

const LONGEST: Duration = Duration::from_secs(300);
const MOST_OUTPUT_BYTES: u64 = 1 << 20;
const SHIM: &str = "libamdgpu_noop_drm_shim.so";

/// Each target that runs Vulkan, and its names in Mesa's releases, the newest first.
const CHIPS: &str = "gfx700 kaveri, gfx701 hawaii, gfx702 hawaii, gfx703 kabini, gfx704 bonaire, \
    gfx801 carrizo, gfx802 tonga, gfx803 polaris10, gfx810 stoney, gfx900 vega10, gfx902 raven, \
    gfx904 vega12, gfx906 vega20, gfx909 raven2, gfx90c renoir, gfx1010 navi10, gfx1011 navi12, \
    gfx1012 navi14, gfx1013 gfx1013, gfx1030 navi21, gfx1031 navi22, gfx1032 navi23, \
    gfx1033 vangogh, gfx1034 navi24, gfx1035 rembrandt, gfx1036 raphael_mendocino gfx1036, \
    gfx1100 navi31 gfx1100, gfx1101 navi32 gfx1101, gfx1102 navi33 gfx1102, \
    gfx1103 phoenix gfx1103_r1, gfx1150 strix1 gfx1150, gfx1151 strix_halo gfx1151, \
    gfx1152 krackan1 gfx1152, gfx1153 gfx1153, gfx1200 gfx1200, gfx1201 gfx1201";

/// The compiler's name and version, and what it made of the shader.
pub fn run(job: &Job, target: Target) -> anyhow::Result<(String, Statistics)> {
    let names = CHIPS.split(", ").find_map(|chip| chip.strip_prefix(&format!("{target} ")));
    let names = names.with_context(|| {
        format!("RADV does not compile for {target}; name a Radeon, such as gfx1030")
    })?;
    let mut input = tempfile::tempfile()?;
    serde_json::to_writer(BufWriter::new(&input), job)?;

    let mut has_radv = false;
    for (with_shim, chip) in
        [false, true].into_iter().flat_map(|it| names.split(' ').map(move |chip| (it, chip)))
    {
        input.rewind()?;
        let (output, complaints) = attempt(chip, with_shim, input.try_clone()?)?;
        let mut progress = output.lines().filter_map(|line| serde_json::from_str(line).ok());
        match (progress.next(), progress.next()) {
            (Some(Progress::Opened { compiler }), Some(Progress::Compiled(statistics))) => {
                return Ok((compiler, statistics));
            }
            (Some(Progress::Opened { compiler }), outcome) => {
                let cause = match outcome {
                    Some(Progress::Failed { cause }) => cause,
                    _ => "it crashed".into(),
                };
                let said = complaints.split_whitespace().collect::<Vec<_>>().join(" ");
                let said = if said.is_empty() {
                    said
                } else {
                    format!(" ({})", fit(&printable(&said), 300))
                };
                bail!(
                    "{compiler} did not compile {}: {cause}{said}; if `spirv-val` accepts it, try a newer Mesa",
                    printable(&job.entry)
                );
            }
            (Some(Progress::Failed { cause }), _) => bail!(cause),
            (Some(_), _) => {}
            (None, _) => has_radv = true,
        }
    }
    if has_radv {
        bail!(
            "this Mesa cannot stand in for {target}; install a newer mesa-vulkan-drivers and mesa-drm-shim, or name another chip of its generation"
        );
    }
    bail!(
        "no RADV here compiles for {target} without the GPU; on Linux, install mesa-vulkan-drivers, \
         and from Mesa 26 on also mesa-drm-shim"
    )
}

/// The process's output and its errors.
fn attempt(chip: &str, with_shim: bool, input: File) -> anyhow::Result<(String, String)> {
    let mut command =
        Command::new(std::env::current_exe().context("gputally cannot find its own executable")?);
    command.args(["occupancy", "--compile-for", chip]);
    match with_shim {
        true => command
            .env_remove("RADV_FORCE_FAMILY")
            .env("AMDGPU_GPU_ID", chip)
            .env("LD_PRELOAD", SHIM),
        false => command.env("RADV_FORCE_FAMILY", chip),
    };
    // Older releases have pipeline libraries only on request. The user's own options stay.
    let options = std::env::var("RADV_PERFTEST").unwrap_or_default();
    command.env("RADV_PERFTEST", format!("gpl,{options}")).env("MESA_SHADER_CACHE_DISABLE", "true");
    command.env("VK_LOADER_LAYERS_DISABLE", "~all~").env("NODEVICE_SELECT", "1");

    let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child =
        command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?;
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > LONGEST {
            child.kill().and_then(|()| child.wait())?;
            bail!("RADV did not compile it within {} s", LONGEST.as_secs());
        }
        sleep(Duration::from_millis(2));
    }
    Ok((text_of(output)?, text_of(errors)?))
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
