//! Accesses that cost more than they need to: bank conflicts, scattered addresses, and overdraw.

use gputally_profile::portable::{FRAGMENT_INVOCATIONS, RENDER_AREA};

use super::Verdict;
use super::subject::Subject;
use crate::units::{count, percent};

const CONFLICTS: &str = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum";
const WAVEFRONTS: &str = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum";
const WRITEBACKS: &str = "l1tex__lsu_writeback_active.sum";

/// For each direction of global memory, its sectors, its requests, and how much of a sector is used.
const GLOBAL: [(&str, &str, &str, &str); 2] = [
    (
        "load",
        "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
        "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
        "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct",
    ),
    (
        "store",
        "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
        "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
        "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct",
    ),
];

/// Each conflict takes one more cycle of its SM's shared memory.
pub(super) fn bank_conflicts(subject: &Subject) -> Option<Verdict> {
    const LEAST_SHARE_OF_CYCLES: f64 = 0.1;
    /// The counter also counts some arbitration that no layout avoids.
    const LEAST_SHARE_OF_ACCESSES: f64 = 0.2;

    let conflicts = subject.number(CONFLICTS)?;
    let lost = Some(conflicts / subject.sm_cycles()?).filter(|&it| it >= LEAST_SHARE_OF_CYCLES)?;
    let mut evidence = format!(
        "{} conflicts in each call take {} of its SMs' cycles",
        count(conflicts),
        percent(100.0 * lost.min(1.0))
    );
    if let Some(wavefronts) = subject.number(WAVEFRONTS).filter(|&all| all > conflicts) {
        if conflicts < LEAST_SHARE_OF_ACCESSES * wavefronts {
            return None;
        }
        let turns = wavefronts / (wavefronts - conflicts);
        evidence += &format!(", and make each access to shared memory {turns:.1} times as long");
    }
    Some(Verdict {
        rule: "bank-conflicts",
        title: "Bank conflicts",
        saving: lost,
        evidence: evidence + ".",
        advice: "Pad each row of the shared tile by one element, or swizzle its index.".into(),
        settle: subject
            .to_collect(WAVEFRONTS, "--exact --counters memory")
            .or(subject.to_sample_instructions()),
    })
}

/// Unless the bytes that are used were counted or have a bound, accesses are taken to be the widest.
pub(super) fn uncoalesced(subject: &Subject) -> Option<Verdict> {
    /// A warp of 32 threads with 16 bytes each, in sectors of 32 bytes.
    const WIDEST_SECTORS: f64 = 16.0;
    /// An unaligned start adds a sector or two.
    const SCATTERED_SECTORS: f64 = 18.0;
    /// Less traffic than this does not hold a kernel up.
    const LEAST_SECTORS_PER_CYCLE: f64 = 0.05;
    /// A stride of two uses half, and an unaligned start still four fifths.
    const LEAST_USED_PERCENT: f64 = 60.0;
    /// Threads that all read one address use little of their one sector, and waste nothing.
    const FEWEST_SECTORS: f64 = 3.0;

    let cycles = subject.sm_cycles()?;
    let scattered = GLOBAL.iter().filter_map(|&(access, sectors, requests, used)| {
        let sectors =
            subject.number(sectors).filter(|&it| it >= LEAST_SECTORS_PER_CYCLE * cycles)?;
        let each = sectors / subject.number(requests).filter(|&requests| requests > 0.0)?;
        let touched = format!("Each global {access} of a warp touches {each:.1} sectors");
        match subject.number(used).filter(|&used| used > 0.0) {
            Some(used) => (used < LEAST_USED_PERCENT && each >= FEWEST_SECTORS).then(|| {
                (
                    1.0 - used / 100.0,
                    format!("{touched}, and uses {} of their bytes.", percent(used)),
                )
            }),
            None if each >= SCATTERED_SECTORS => {
                let need = format!("4 for 4-byte values, and {WIDEST_SECTORS} for 16-byte ones");
                Some((
                    1.0 - 4.0 / each,
                    format!("{touched}; neighbouring addresses would need {need}."),
                ))
            }
            None => {
                let most_bytes = most_loaded_bytes(subject).filter(|_| access == "load")?;
                let used = 100.0 * most_bytes.max(128.0 * sectors / each) / (32.0 * sectors);
                let evidence =
                    format!("{touched}, and uses at most {} of their bytes.", percent(used));
                (used < LEAST_USED_PERCENT).then_some((1.0 - used / 100.0, evidence))
            }
        }
    });
    let (saving, evidence) = scattered.max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(Verdict {
        rule: "uncoalesced",
        title: "Uncoalesced access",
        saving,
        evidence,
        advice: "Let neighbouring threads use neighbouring addresses: swap the indices, keep each \
                 field in an array of its own, or transpose through shared memory."
            .into(),
        settle: subject.to_sample_instructions(),
    })
}

/// Each cycle of writeback gives a warp's registers up to 128 bytes. Without shared memory, what is
/// counted as its wavefronts are shuffles and reads of special registers, which take a cycle each.
fn most_loaded_bytes(subject: &Subject) -> Option<f64> {
    let resources = subject.row.resources;
    let shares = resources.shared_bytes != Some(0) || resources.dynamic_shared_bytes > Some(0);
    let others = if shares { 0.0 } else { subject.number(WAVEFRONTS)? };
    Some(128.0 * (subject.number(WRITEBACKS)? - others))
}

/// A render pass that shades each of its pixels many times.
pub(super) fn overdraw(subject: &Subject) -> Option<Verdict> {
    /// Ordinary scenes, with the helper lanes at triangles' edges, stay below this.
    const MANY_TIMES: f64 = 3.0;

    let pixels = subject.number(RENDER_AREA).filter(|&pixels| pixels > 0.0)?;
    let fragments = subject.number(FRAGMENT_INVOCATIONS)?;
    let times = fragments / pixels;
    (times >= MANY_TIMES).then(|| Verdict {
        rule: "overdraw",
        title: "Overdraw",
        saving: 1.0 - 1.0 / times,
        evidence: format!(
            "It shades {} fragments for {} pixels: {times:.1} for each.",
            count(fragments),
            count(pixels)
        ),
        advice: "Draw opaque things front to back or after a depth pass, avoid discard and depth \
                 writes in shaders, and shrink transparent layers."
            .into(),
        settle: None,
    })
}
