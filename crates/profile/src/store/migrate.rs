//! Makes a file of an earlier format read as the newest, without a change to it: it may be read-only.
//!
//! A table that it lacks is made in memory, and a column that it lacks reads as NULL.

use rusqlite::{Connection, Result};

use super::tables::{self, Schema};
use crate::{Lack, LackCause, Reason, Summary};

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
