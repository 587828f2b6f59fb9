//! Reports of profiles from real GPUs. All but the first two are from an H200.

use gputally_profile::{Grouping, Profile};
use gputally_report::{Report, Rows};
use tempfile::NamedTempFile;

use crate::recorded::unpacked;

/// `torch-exact` is `train_step.py` under `--exact` with Nsight Compute's names, without its
/// launches. `torch-item` has `.item()` in each step. `torch-ranges` is `torch_ranges.py` under
/// `--nvtx`, without the samples of its start-up; `torch-stalls` the same under `--exact --counters
/// default,memory,stalls`, with its first 3,300 launches. `hot-lines` is `faults.cu` under
/// `--instructions`.
const NAMES: [&str; 7] = [
    "uncoalesced-faulty",
    "tiny-launches-faulty",
    "torch-exact",
    "torch-item",
    "torch-ranges",
    "torch-stalls",
    "hot-lines",
];

pub fn each(mut visit: impl FnMut(&str, &Report)) {
    let mut show = |name: &str, files: &[NamedTempFile], rows| {
        let others = Vec::from_iter(files[1..].iter().map(|it| it.path().to_owned()));
        visit(
            name,
            &Report::merged(Profile::open(files[0].path()).unwrap(), &others, rows).unwrap(),
        );
    };
    let by_shape = Rows::Work(Grouping::Shape);
    NAMES.into_iter().for_each(|name| show(name, &[unpacked(name)], by_shape));
    show("by-range", &[unpacked("torch-ranges")], Rows::Ranges(2));
    show("job", &job(), by_shape);
    show("two-gpus", &[two_gpus()], Rows::Work(Grouping::Device));
}

/// No recording is of several GPUs. These are two runs on one, relabelled as the ranks of a job.
/// The second waits for its data, so the first is given a wait in collectives.
fn job() -> [NamedTempFile; 2] {
    [(0, "repaired"), (1, "faulty")].map(|(rank, twin)| {
        let sql = format!(
            "UPDATE run SET rank = {rank}, ranks = 2; UPDATE processes SET rank = {rank};
             UPDATE devices SET uuid = '{rank:032}';
             UPDATE processes SET collective_ns = 4e8, time_ns = time_ns + 4e8 WHERE rank = 0"
        );
        changed(&format!("torch-loader-{twin}"), &sql)
    })
}

/// And this is one run, whose second stream's kernel is moved to a made-up twin of its GPU.
fn two_gpus() -> NamedTempFile {
    let sql = "INSERT INTO devices SELECT 1, api, name, 'twin', vendor_id, arch, driver, units,
                 clock_hz, peak_dram_bytes_per_s FROM devices;
               UPDATE work SET device = 1
                 WHERE name IN (SELECT id FROM names WHERE name LIKE '%cos_kernel%')";
    changed("torch-ranges", sql)
}

fn changed(name: &str, sql: &str) -> NamedTempFile {
    let file = unpacked(name);
    rusqlite::Connection::open(file.path()).unwrap().execute_batch(sql).unwrap();
    file
}
