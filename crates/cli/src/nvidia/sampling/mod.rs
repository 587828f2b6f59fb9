//! One GPU's thread: it samples while the program runs, and writes what it learns to the spool.

mod output;
mod source;

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use gputally_attribution::RowKey;
use gputally_attribution::sampled::Attribution;
use gputally_nvidia::cupti::Samples;
use gputally_nvidia::{Result, Turn};
use gputally_spool::{Api, Mode, handover, now_ns};
use rustc_hash::FxHashMap;

use super::Run;
use super::follow::News;
use super::pace::{Pace, Paced};
use super::recording::Recording;
use output::Output;
use source::Source;

const STEP: Duration = Duration::from_millis(4);
/// By this long after a launch, those beside it have been traced too.
const SETTLE_NS: u64 = 200_000_000;
const SETTLE_EVERY: Duration = Duration::from_millis(50);
const WRITE_EVERY: Duration = Duration::from_millis(500);
/// How long after the first launch the steady pace is the finer one.
const SURVEY: Duration = Duration::from_secs(10);
/// The sampler stays ready for bursts this long after the last was wanted.
const LINGER: Duration = Duration::from_millis(1500);
/// A burst is not readied for a launch that is further off.
const HORIZON_NS: u64 = 1_000_000_000;
/// After this many bursts, the sampler rests four times as long as each one takes.
const EAGER_BURSTS: u32 = 60;
/// Counters that another program holds are tried again so often.
const RETRY: Duration = Duration::from_secs(2);

/// Samples until the sender hangs up.
pub fn sample(run: &Run, uuid: [u8; 16], news: &Receiver<Vec<News>>) {
    let mut output = Output::new(run, uuid);
    let mut backlog = Vec::new();
    match Source::find(run, uuid, news, &mut backlog) {
        Ok(source) => Sampling::new(run, uuid, source, &mut output).run(backlog, news),
        Err(error) => {
            stop_holding_the_program(run);
            output.fail(&error);
            for news in backlog.into_iter().chain(news.iter().flatten()) {
                if let News::Used(device) = news {
                    output.add_device(*device);
                }
            }
        }
    }
    output.end();
}

fn stop_holding_the_program(run: &Run) {
    let _ = std::fs::remove_file(run.folder.join(handover::SAMPLER_STARTING));
}

struct Sampling<'r, 'o> {
    run: &'r Run,
    output: &'o mut Output<'r>,
    paced: Paced,
    turn: Turn,
    attribution: Attribution,
    recording: Recording,
    probed: bool,
    first_launch: Option<Instant>,
    /// In exact mode, the only rows that matter, each with why a CUDA row is among them.
    only: Option<FxHashMap<RowKey, Option<&'static str>>>,
    last_wanted: Option<Instant>,
    bursts: u32,
    no_burst_before: Instant,
    /// `None` after an error that will not pass.
    next_try: Option<Instant>,
    settled: Instant,
    written: Instant,
}

impl<'r, 'o> Sampling<'r, 'o> {
    fn new(run: &'r Run, uuid: [u8; 16], source: Source, output: &'o mut Output<'r>) -> Self {
        let (now, mut recording) = (Instant::now(), Recording::from_environment());
        recording.line(format_args!("metrics {}", source.metrics.join(" ")));
        let attribution = Attribution::new(source.natures.clone());
        output.set_gpu(source.gpu);
        output.set_columns(source.columns, source.natures, source.missing);
        Self {
            run,
            output,
            paced: source.paced,
            turn: Turn::new(uuid),
            attribution,
            recording,
            probed: false,
            first_launch: None,
            only: (run.settings.mode == Mode::Exact).then(FxHashMap::default),
            last_wanted: None,
            bursts: 0,
            no_burst_before: now,
            next_try: Some(now),
            settled: now,
            written: now,
        }
    }

    fn run(mut self, backlog: Vec<News>, news: &Receiver<Vec<News>>) {
        backlog.into_iter().for_each(|news| self.hear(news));
        self.with_sampler(Self::step);
        stop_holding_the_program(self.run);
        loop {
            match news.recv_timeout(STEP) {
                Err(RecvTimeoutError::Disconnected) => break,
                first => {
                    first.into_iter().chain(news.try_iter()).flatten().for_each(|it| self.hear(it))
                }
            }
            self.settle();
            if !self.run.has_ended() {
                self.with_sampler(Self::step);
            }
        }
        self.with_sampler(|this, samples| this.paced.close(samples));
        self.turn.leave();
        self.attribution.settle(u64::MAX);
        self.write(true);
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Probed => self.probed = true,
            News::Used(device) => {
                self.probed = true;
                self.output.add_device(*device);
            }
            News::Row(key, api, work) => {
                let (name, shape) = (work.symbol.as_ref().unwrap_or(&work.name), work.shape);
                self.recording.line(format_args!("row {} {name} {shape:?}", key.0));
                if let Some(only) = self.only.as_mut().filter(|_| api != Api::Cuda) {
                    only.insert(key, None);
                }
                self.output.add_row(key, api, *work);
            }
            News::Launch(launch) => {
                self.first_launch.get_or_insert_with(Instant::now);
                self.recording.launch(&launch);
                self.attribution.add_launch(launch);
            }
            News::LeftToSampler(key, why) => {
                self.only.iter_mut().for_each(|only| only.extend([(key, Some(why))]));
            }
        }
    }

    /// Uses the sampler, takes in the samples that this gives, and deals with a failure.
    fn with_sampler(&mut self, work: impl FnOnce(&mut Self, &mut Samples) -> Result<()>) {
        let mut samples = Samples::default();
        let result = work(self, &mut samples);
        self.recording.samples(&samples);
        self.attribution.add_samples(&samples.spans, &samples.values);
        self.output.add_to_tracks(&samples);
        if let Err(error) = result {
            let _ = self.paced.close(&mut Samples::default());
            self.turn.leave();
            self.next_try = error.is_busy().then(|| Instant::now() + RETRY);
            self.output.fail(&error);
        }
    }

    fn step(&mut self, samples: &mut Samples) -> Result<()> {
        if self.next_try.is_none_or(|next_try| Instant::now() < next_try) {
            return Ok(());
        }
        let wanted_at = self.next_wanted();
        if wanted_at.is_some() {
            self.last_wanted = Some(Instant::now());
        }
        let hunting = self.last_wanted.is_some_and(|wanted| wanted.elapsed() < LINGER);
        let has_work = self.only.as_ref().is_none_or(|only| !only.is_empty());
        // In exact mode the probe has the first claim; otherwise, whoever lacks samples.
        if self.turn.is_wanted() && (wanted_at.is_none() || self.only.is_some()) || !has_work {
            self.paced.close(samples)?;
            self.turn.leave();
            self.next_try = Some(Instant::now() + Duration::from_millis(100));
            return Ok(());
        }
        let has_turn = if hunting || self.first_launch.is_none() {
            self.turn.try_take()
        } else {
            self.turn.take_if_unwanted()
        };
        if !has_turn {
            self.output.note_waiting();
            return Ok(());
        }
        let steady = match self.first_launch {
            Some(first) if first.elapsed() > SURVEY || self.bursts > 0 => Pace::Watch,
            _ => Pace::Survey,
        };
        match (hunting, self.probed) {
            (true, _) => self.hunt(wanted_at, samples),
            (false, true) => self.paced.steady(steady, samples),
            (false, false) => self.paced.ready(steady, samples).map(drop),
        }
    }

    fn next_wanted(&self) -> Option<u64> {
        let matters = |row| self.only.as_ref().is_none_or(|only| only.contains_key(&row));
        let rested = Instant::now() >= self.no_burst_before;
        let next = rested.then(|| self.attribution.next_wanted(now_ns(), matters)).flatten();
        next.filter(|at| *at < now_ns() + HORIZON_NS)
    }

    fn hunt(&mut self, wanted_at: Option<u64>, samples: &mut Samples) -> Result<()> {
        if self.paced.pace() != Some(Pace::Fine) {
            return self.paced.ready(Pace::Fine, samples).map(drop);
        }
        // Early enough for the start's delay, a step of ours, and a launch that comes early.
        let lead_ns = (self.paced.burst_length() / 3).as_nanos() as u64;
        if wanted_at.is_some_and(|at| at <= now_ns() + lead_ns) {
            let began = Instant::now();
            let (start_ns, end_ns) = self.paced.burst(samples)?;
            self.attribution.note_burst(start_ns, end_ns);
            self.recording.line(format_args!("burst {start_ns} {end_ns} {}", now_ns()));
            self.bursts += 1;
            if self.bursts > EAGER_BURSTS {
                self.no_burst_before = Instant::now() + 4 * began.elapsed();
            }
        }
        Ok(())
    }

    fn settle(&mut self) {
        if self.settled.elapsed() >= SETTLE_EVERY {
            self.settled = Instant::now();
            self.attribution.settle(self.paced.complete_until_ns().min(now_ns() - SETTLE_NS));
        }
        if self.written.elapsed() >= WRITE_EVERY {
            self.write(false);
        }
    }

    fn write(&mut self, last: bool) {
        self.written = Instant::now();
        for mut outcome in self.attribution.outcomes(last) {
            match self.only.as_ref().map(|only| only.get(&outcome.row)) {
                // The probe has said why, and more to the point.
                Some(None) => continue,
                Some(Some(Some(_))) if outcome.launches == 0 => continue,
                Some(Some(Some(why))) => {
                    let remarks = [Some((*why).into()), outcome.remark.take()];
                    outcome.remark =
                        Some(remarks.into_iter().flatten().collect::<Vec<String>>().join("; "));
                }
                _ => {}
            }
            self.output.add_outcome(&outcome);
        }
        self.output.flush();
    }
}
