//! A machine with simulated AMD GPUs, and what gputally finds on it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use gputally_testkit::{run, tool};
use serde_json::Value;
use tempfile::TempDir;

/// A GPU, by the numbers that its driver shows.
#[derive(Clone, Copy)]
pub struct Chip {
    pub target: &'static str,
    version: u32,
    device_id: u32,
    dies: u32,
    engines: u32,
    compute_units: u32,
}

const fn chip(target: &'static str, version: u32, device_id: u32, size: [u32; 3]) -> Chip {
    Chip { target, version, device_id, dies: size[0], engines: size[1], compute_units: size[2] }
}

pub const MI210: Chip = chip("gfx90a", 90010, 0x740f, [1, 8, 104]);
pub const MI300X: Chip = chip("gfx942", 90402, 0x74a1, [8, 32, 304]);
/// One die of it, as a partition.
pub const MI300X_DIE: Chip = chip("gfx942", 90402, 0x74a1, [1, 4, 38]);
/// It has no catalog of counters.
pub const MI100: Chip = chip("gfx908", 90008, 0x738c, [1, 8, 120]);

const AQLPROFILE: &str = "aqlprofile/libhsa-amd-aqlprofile64.so";
const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hip");

/// The folder of the programs and libraries. With `GPUTALLY_TEST_ROCM` they use the libraries and
/// the loader in that folder, and otherwise conda-forge's, with stand-ins for what that lacks.
pub static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let (rocm, other) = (tool("rocm"), std::env::var("GPUTALLY_TEST_ROCM").ok());
    let name = if other.is_some() { "hip-other" } else { "hip" };
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(folder.join("aqlprofile")).unwrap();
    let _ = std::os::unix::fs::symlink(rocm.join("include/libdrm"), folder.join("drm"));
    let (rocm, here) = (rocm.display(), folder.display());
    let libraries = other.clone().unwrap_or_else(|| format!("{rocm}/lib"));
    let link = format!("-L{libraries} -L. -Wl,--allow-shlib-undefined,-rpath={libraries}:{here}");
    let version = if other.is_some() { 7 } else { 6 };
    let builds = [
        "kfd.c -shared -o driver.so".into(),
        "roctx.c -shared -Wl,-soname=libroctx64.so.4 -o libroctx64.so.4".into(),
        format!("aqlprofile.c -shared -o {AQLPROFILE} -L{rocm}/lib -lhsa-runtime64"),
        "other_tool.cpp -shared -lstdc++ -o other_tool.so".into(),
        format!(
            "compile.c -o compile -L{rocm}/lib -lhiprtc -Wl,--allow-shlib-undefined,-rpath={rocm}/lib"
        ),
        format!("program.c -g -o program {link} -l:libamdhip64.so.{version} -l:libroctx64.so.4"),
        format!("direct.c -g -o direct {link} -l:libhsa-runtime64.so.1"),
    ];
    for build in builds {
        let (source, flags) = build.split_once(' ').unwrap();
        let mut compiler = Command::new("cc");
        compiler.current_dir(&folder).arg(Path::new(SOURCES).join(source));
        compiler.args(["-w", "-fPIC", "-D_GNU_SOURCE", "-I."]).args(flags.split(' '));
        run(compiler.arg(format!("-I{rocm}/include")).arg(format!("-I{rocm}/include/hsa")));
    }
    for (libraries, name) in other.iter().flat_map(|it| [(it, "program"), (it, "direct")]) {
        let loader = format!("{libraries}/ld-linux-x86-64.so.2 --library-path {libraries}");
        fs::copy(folder.join(name), folder.join(format!("{name}.elf"))).unwrap();
        fs::write(folder.join(name), format!("#!/bin/sh\nexec {loader} {here}/{name}.elf \"$@\""))
            .unwrap();
    }
    for Chip { target, .. } in [MI100, MI210, MI300X] {
        let mut compile = Command::new(folder.join("compile"));
        compile.arg(Path::new(SOURCES).join("kernels.hip")).arg(format!("--offload-arch={target}"));
        run(compile.arg(folder.join(target)));
    }
    folder
});

pub struct Machine {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Machine {
    pub fn with(chip: Chip, gpus: u32) -> Self {
        let machine = Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() };
        machine.write_topology(chip, gpus);
        let topology = machine.folder.path().display().to_string();
        let built = |name: &str| BUILT.join(name).display().to_string();
        machine
            .set("SIMULATED_TOPOLOGY", &topology)
            .set("LD_PRELOAD", &built("driver.so"))
            .set("LD_LIBRARY_PATH", &built("aqlprofile"))
            .set("KERNELS", &built(chip.target))
    }

    pub fn set(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new("timeout");
        command.args(["120", program]).current_dir(&*BUILT).envs(self.variables.iter().cloned());
        command
    }

    pub fn gputally(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_gputally"));
        command.args(arguments);
        command
    }

    /// Profiles a shell command, which must succeed.
    pub fn profile(self, flags: &[&str], script: &str) -> Profiled {
        let mut command = self.gputally(&["run", "-o"]);
        command.arg(self.folder.path().join("hip.gputally")).args(flags);
        let Output { status, stdout, stderr } =
            command.args(["--", "sh", "-c", script]).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(status.success() && stdout.ends_with("done\n"), "{status}\n{stdout}\n{stderr}");
        let profiled = Profiled { stdout, stderr, report: Value::Null, machine: self };
        Profiled { report: profiled.report_with(&[]), ..profiled }
    }

    fn write_topology(&self, chip: Chip, gpus: u32) {
        let write = |path: String, text: &str| {
            let path = self.folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let lines = text.split(", ").map(|line| format!("{}\n", line.trim()));
            fs::write(path, String::from_iter(lines)).unwrap();
        };
        let link = |from: u32, to: u32| {
            format!(
                "type 2, node_from {from}, node_to {to}, weight 20, max_bandwidth 64000, flags 1"
            )
        };
        let memory = |heap: u32| {
            format!(
                "heap_type {heap}, size_in_bytes {}, width 8192, mem_clk_max 1300",
                16_u64 << 30
            )
        };
        write("generation_id".into(), "1");
        write("system_properties".into(), "platform_oem 0, platform_id 0, platform_rev 0");
        write("nodes/0/gpu_id".into(), "0");
        write("nodes/0/mem_banks/0/properties".into(), &memory(0));
        let host = format!("cpu_cores_count 1, mem_banks_count 1, io_links_count {gpus}");
        write("nodes/0/properties".into(), &host);
        let Chip { version, device_id, dies, engines, compute_units, .. } = chip;
        for (gpu, node) in (0..gpus).zip(1..) {
            write(format!("nodes/0/io_links/{gpu}/properties"), &link(0, node));
            write(format!("nodes/{node}/io_links/0/properties"), &link(node, 0));
            write(format!("nodes/{node}/gpu_id"), &(100 + gpu).to_string());
            write(format!("nodes/{node}/mem_banks/0/properties"), &memory(1));
            let cache = "processor_id_low 4096, level 2, size 4096, cache_line_size 128, type 9";
            write(format!("nodes/{node}/caches/0/properties"), cache);
            // Tests run side by side, and processes take turns with the counters of one serial number.
            let serial = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), gpu);
            let (simds, minor, place) = (4 * compute_units, 128 + gpu, 256 * node);
            let properties = format!(
                "simd_count {simds}, simd_id_base 4096, simd_per_cu 4, max_waves_per_simd 8, \
                 wave_front_size 64, lds_size_in_kb 64, max_slots_scratch_cu 32, num_gws 64, \
                 array_count {engines}, simd_arrays_per_engine 1, cu_per_simd_array 16, num_xcc {dies}, \
                 mem_banks_count 1, caches_count 1, io_links_count 1, gfx_target_version {version}, \
                 vendor_id 4098, device_id {device_id}, location_id {place}, unique_id {serial}, \
                 drm_render_minor {minor}, num_cp_queues 24, num_sdma_engines 2, \
                 num_sdma_queues_per_engine 8, max_engine_clk_fcompute 2100, fw_version 177, \
                 sdma_fw_version 24, capability 41600"
            );
            write(format!("nodes/{node}/properties"), &properties);
        }
    }
}

pub struct Profiled {
    pub stdout: String,
    pub stderr: String,
    pub report: Value,
    machine: Machine,
}

impl Profiled {
    pub fn report_with(&self, flags: &[&str]) -> Value {
        let mut report = self.machine.gputally(&["report", "--format", "json"]);
        let profile = self.machine.folder.path().join("hip.gputally");
        serde_json::from_str(&run(report.args(flags).arg(profile))).unwrap()
    }

    pub fn rows(&self, name: &str) -> Vec<&Value> {
        self.report["rows"].as_array().unwrap().iter().filter(|row| row["name"] == name).collect()
    }

    /// The one row of this name.
    #[track_caller]
    pub fn row(&self, name: &str) -> &Value {
        let rows = self.rows(name);
        assert_eq!(rows.len(), 1, "{name}: {}", self.stderr);
        rows[0]
    }

    #[track_caller]
    pub fn assert_said(&self, words: &str) {
        let said = self.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(said.contains(words), "{}", self.stderr);
    }
}
