//! One thing to improve, as every output has it.

use std::sync::Arc;

use gputally_profile::{Quality, Stack};
use serde::{Serialize, Serializer};

use crate::sites;
use crate::text::{fit, printable};

/// One thing to improve. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that found it, such as `memory-bound`. Scripts may rely on these.
    pub rule: &'static str,
    /// What is wrong, in a few words.
    pub title: &'static str,
    /// The short name of the work that it is about; none if it has several, or is the whole program.
    pub name: Option<String>,
    /// The line to change.
    #[serde(flatten)]
    pub line: Line,
    /// That line, such as `train.py:31`.
    #[serde(skip)]
    pub place: Option<String>,
    /// That work's places in the summary's rows, the most affected first.
    #[serde(skip)]
    pub rows: Vec<usize>,
    /// For each of them, its part of the saving.
    #[serde(skip)]
    pub(super) row_savings_ns: Vec<f64>,
    /// The most time that mending it could save, over the whole run.
    pub saving_ns: f64,
    /// That time as a share of `share_of`.
    pub saving_percent: f64,
    /// What the share is of.
    pub share_of: ShareOf,
    /// How the least certain of its figures is known.
    #[serde(serialize_with = "as_text")]
    pub quality: Quality,
    /// The figures that show it.
    pub evidence: String,
    /// What to try.
    pub advice: String,
    /// The command that collects the counters which would settle it.
    pub command: Option<String>,
}

/// What a finding's saving is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ShareOf {
    /// The sum of all launches' times.
    GpuTime,
    /// The time on the clock, in which the GPU works or waits.
    ElapsedTime,
}

impl ShareOf {
    /// The words that follow "5% of".
    pub fn label(self) -> &'static str {
        match self {
            Self::GpuTime => "GPU time",
            Self::ElapsedTime => "elapsed time",
        }
    }
}

/// The innermost frame of the user's own code, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Line {
    /// The file's path. It is the program's text, and not safe to print.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The function. It is not safe to print either.
    pub function: Option<String>,
    #[serde(skip)]
    pub(super) place: Option<String>,
}

impl Line {
    pub(super) fn of(stack: &Stack) -> Self {
        let (own, telling) = (stack.own(), stack.telling().filter(|it| it.line.is_some()));
        let text = |text: &Option<Arc<str>>| text.as_deref().map(String::from);
        Self {
            file: own.and_then(|own| text(&own.file)),
            line: own.and_then(|own| own.line),
            function: own.and_then(|own| text(&own.function)),
            place: telling.map(|frame| fit(&printable(&sites::place(frame)), 48).into()),
        }
    }
}

impl Finding {
    /// The part of the saving that lies in one of the summary's rows, if it is about that row.
    pub fn saving_in(&self, row: usize) -> Option<f64> {
        self.rows.iter().position(|&it| it == row).map(|place| self.row_savings_ns[place])
    }

    /// One that saves nothing yet.
    pub(super) fn new(
        rule: &'static str,
        title: &'static str,
        evidence: String,
        advice: &str,
    ) -> Self {
        Self {
            rule,
            title,
            name: None,
            line: Line::default(),
            place: None,
            rows: Vec::new(),
            row_savings_ns: Vec::new(),
            saving_ns: 0.0,
            saving_percent: 0.0,
            share_of: ShareOf::GpuTime,
            quality: Quality::Exact,
            evidence,
            advice: advice.into(),
            command: None,
        }
    }

    /// It saves so much in each of these rows.
    pub(super) fn in_rows(self, mut savings_ns: Vec<(usize, f64)>, gpu_ns: f64) -> Self {
        savings_ns.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let (rows, row_savings_ns): (_, Vec<_>) = savings_ns.into_iter().unzip();
        let saving_ns = row_savings_ns.iter().sum();
        Self { rows, row_savings_ns, ..self }.of_gpu_time(saving_ns, gpu_ns)
    }

    pub(super) fn of_gpu_time(self, saving_ns: f64, gpu_ns: f64) -> Self {
        let saving_ns = saving_ns.round();
        let saving_percent = (100.0 * saving_ns / gpu_ns).min(100.0);
        Self { saving_ns, saving_percent, share_of: ShareOf::GpuTime, ..self }
    }

    pub(super) fn of_elapsed(self, saving_ns: f64, elapsed_ns: f64) -> Self {
        Self { share_of: ShareOf::ElapsedTime, ..self.of_gpu_time(saving_ns, elapsed_ns) }
    }
}

fn as_text<S: Serializer>(quality: &Quality, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(quality)
}
