//! Makes a file of an earlier format read as the newest, without a change to it: it may be read-only.
//!
//! A table that it lacks is made in memory, and a column that it lacks reads as NULL.

use rusqlite::{Connection, Result};

use super::tables::{self, Schema};
use crate::{Lack, LackCause, Quality, Reason, Row, Summary};

/// Adds the tables that the file lacks, and returns its format.
pub(super) fn add_tables(database: &Connection) -> Result<u32> {
    database.execute_batch("PRAGMA temp_store = MEMORY")?;
    for Schema { name, columns } in tables::ALL {
        if !database.table_exists(None, *name)? {
            database.execute_batch(&format!("CREATE TEMP TABLE {name} ({columns})"))?;
        }
    }
    database.query_row("PRAGMA user_version", [], |record| record.get(0))
}

/// Format 1 said what was lost only in its notices, in these words.
pub(super) fn from_format_1(summary: &mut Summary) {
    summary.rows.iter_mut().for_each(mark_rough);
    const LOSSES: [(&str, LackCause); 2] = [
        ("are cut off, as after a kill or a crash", LackCause::CutOff),
        ("part of the spool is lost", LackCause::Damaged),
    ];
    let lacks = &mut summary.coverage.lacks;
    if summary.run.dropped > 0 {
        lacks.push(Lack { missing: Some(summary.run.dropped), ..Lack::of(LackCause::Overflow) });
    }
    for (words, cause) in LOSSES {
        if summary.notices.iter().any(|notice| notice.cause.contains(words)) {
            lacks.push(Lack::of(cause));
        }
    }
}

/// Format 1 had no intervals. It called some values rough in their remark, and its samples of 4 µs
/// left those of short kernels rough without a word.
fn mark_rough(row: &mut Row) {
    const SHORT_NS: f64 = 5000.0;
    const REMARK: &str = "rough: ";
    let is_short = row.time_ns().is_some_and(|ns| ns < SHORT_NS);
    for cell in row.cells.iter_mut().skip(1) {
        let rest = cell.remark.as_ref().and_then(|remark| remark.split_once(REMARK));
        // What the sampler gave has no deviation, as no launch had a value of its own.
        let was_sampled = cell.value.quality() > Some(Quality::Exact) && cell.deviation.is_none();
        cell.is_rough = rest.is_some() || is_short && was_sampled;
        if let Some((before, after)) = rest {
            cell.remark = Some(format!("{before}{after}").into());
        }
    }
}

/// Format 1 stored each reason only as a sentence.
pub(super) fn word_for(sentence: &str) -> Option<&'static str> {
    const BEGINNINGS: [(&str, Reason); 13] = [
        ("it was not collected in this run", Reason::NotCollected),
        ("no call could be timed", Reason::NotTimed),
        ("the measurement was not a finite number", Reason::NotFinite),
        ("it ran too briefly or too seldom to be sampled;", Reason::NotSampled),
        ("its formula divides by zero here", Reason::DividesByZero),
        ("only draws have it", Reason::OnlyDraws),
        ("only dispatches have it", Reason::OnlyDispatches),
        ("only kernels have it", Reason::OnlyKernels),
        ("only kernels and dispatches have it", Reason::OnlyKernelsAndDispatches),
        ("only copies have it", Reason::OnlyCopies),
        ("only render passes have it", Reason::OnlyRenderPasses),
        ("it runs inside a CUDA graph,", Reason::InAGraph),
        ("it runs beside other work and may wait for it,", Reason::HasPeers),
    ];
    let mut known = BEGINNINGS.into_iter();
    known.find(|(beginning, _)| sentence.starts_with(beginning)).map(|(_, reason)| reason.into())
}
