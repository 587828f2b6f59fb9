//! Finds CUPTI and the GPU, and chooses what to sample.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use gputally_attribution::Columns;
use gputally_attribution::sampled::Nature;
use gputally_nvidia::cupti::{Chip, Cupti};
use gputally_nvidia::{Driver, Gpu, Result, Selection};
use gputally_spool::{Mode, handover};

use crate::nvidia::Run;
use crate::nvidia::follow::News;
use crate::nvidia::pace::Paced;

pub struct Source {
    pub gpu: Gpu,
    pub paced: Paced,
    pub metrics: Vec<String>,
    pub natures: Vec<Nature>,
    pub columns: Columns,
    /// The counters that cannot be sampled, each with the reason.
    pub missing: Vec<(String, String)>,
}

impl Source {
    /// News that is read meanwhile goes to `backlog`.
    pub fn find(
        run: &Run,
        uuid: [u8; 16],
        news: &Receiver<Vec<News>>,
        backlog: &mut Vec<News>,
    ) -> Result<Self> {
        let gpus = Driver::start()?.gpus()?;
        let gpu = gpus.iter().find(|gpu| gpu.uuid == uuid).ok_or_else(|| {
            gputally_nvidia::Error::from("CUDA hides this GPU from gputally")
                .with_fix("set CUDA_VISIBLE_DEVICES for gputally as for the program, or not at all")
        })?;
        let cupti = Cupti::find(&run.settings.cupti).or_else(|_| {
            super::stop_holding_the_program(run);
            while !backlog.iter().any(|news| matches!(news, News::Used(_))) {
                let Ok(more) = news.recv() else { break };
                backlog.extend(more);
            }
            let reported = std::fs::read_to_string(run.folder.join(handover::CUPTI_PATH));
            Cupti::find(reported.ok().map(Into::into).as_slice())
        })?;

        let chip = Arc::new(Chip::for_samples(cupti, gpu.index)?);
        let mut catalog = gputally_nvidia::catalog(&chip, gpu.peak_dram_bytes_per_s);
        gputally_nvidia::define_all(&mut catalog, &run.settings.catalogs);
        let asked = match run.settings.mode {
            Mode::Exact => Selection::with_sampled_twins(&run.settings.counters),
            _ => run.settings.counters.clone(),
        };
        let selection = Selection::new(&catalog, &asked)?;
        let missing = selection.reasons();
        let Selection { plan, columns, metrics, .. } = selection;

        Ok(Self {
            gpu: gpu.clone(),
            paced: Paced::new(chip.configure(&metrics)?, gpu.index, gpus.len()),
            natures: metrics.iter().map(|metric| Nature::of_nvidia(metric)).collect(),
            metrics,
            columns: Columns::new(plan, columns, 0),
            missing,
        })
    }
}
