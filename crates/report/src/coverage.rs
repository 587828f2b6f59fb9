//! What a profile holds and lacks, for scripts.

use gputally_profile::{Lack, Summary};
use serde_json::{Value as Json, json};

/// Times count from the Unix epoch, and `process` is a place in the report's `processes`.
pub(crate) fn json(summary: &Summary) -> Json {
    let lack = |lack: &Lack| {
        json!({
            "cause": <&str>::from(lack.cause), "loses_launches": lack.cause.loses_launches(),
            "process": lack.process, "from_ns": lack.from_ns, "to_ns": lack.to_ns,
            "missing": lack.missing,
        })
    };
    json!({
        "whole": summary.coverage.is_whole(), "timed_share": summary.timed_share(),
        "added_ns": summary.added_ns(),
        "lacks": Json::from_iter(summary.coverage.lacks.iter().map(lack)),
    })
}
