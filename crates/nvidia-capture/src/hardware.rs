//! CUPTI's sampler as the capture's stream of counters.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use gputally_attribution::sampled::{Nature, TracerCost};
use gputally_capture::sampling::{
    CounterHardware, CounterSource, CounterStream, Fault, GpuFacts, GpuUuid, Samples,
};
use gputally_core::CounterRequest;
use gputally_nvidia::cupti::{self, Chip, Config, Cupti, Period, Sampler};
use gputally_nvidia::{Driver, Error, Gpu, Selection, Turn};
use gputally_spool::{Api, Device, Mode, Notice, Settings, Work, handover};

use crate::notice;

/// What launchers of jobs call a process's place on its machine, by which it commonly picks its GPU.
const LOCAL_RANKS: [&str; 3] = ["LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"];

pub struct Hardware {
    request: CounterRequest,
    mode: Mode,
    cupti: Vec<PathBuf>,
    /// That of the run, if there is one.
    spool: Option<PathBuf>,
}

impl Hardware {
    pub fn new(settings: &Settings, spool: Option<&Path>) -> Self {
        let cupti = match spool {
            Some(_) => settings.cupti.clone(),
            None => cupti::candidates(&settings.cupti, None),
        };
        let (request, spool) = (settings.counters.clone(), spool.map(Into::into));
        Self { request, mode: settings.mode, cupti, spool }
    }

    /// Where there is none to be found, the probe reports the one that the program has.
    fn cupti(&self) -> Result<&'static Cupti, Fault> {
        let reported = || fs::read_to_string(self.spool.as_ref()?.join(handover::CUPTI_PATH)).ok();
        Cupti::find(&self.cupti).or_else(|error| match reported() {
            Some(path) if !path.is_empty() => Cupti::find(&[path.into()]).map_err(fault),
            _ => Err(Fault::NeedsProgram(notice(error))),
        })
    }

    fn source(&self, gpu: Gpu, cupti: &'static Cupti) -> Result<CounterSource, Error> {
        let chip = Arc::new(Chip::for_samples(cupti, gpu.index)?);
        let catalog = gputally_nvidia::catalog(&chip, gpu.peak_dram_bytes_per_s);
        let selection = match self.mode {
            Mode::Exact => Selection::of_stand_ins(&catalog, &self.request),
            _ => Selection::new(&catalog, &self.request),
        }?;
        let missing = selection.reasons();
        let Selection { plan, columns, metrics, .. } = selection;
        let stream = SamplerStream {
            config: chip.configure(&metrics)?,
            chip: chip.name().into(),
            ordinal: gpu.index,
            uuid: gpu.uuid,
            sampler: None,
            turn: Turn::new(gpu.uuid),
        };
        let Gpu { name, arch, sms, clock_hz, peak_dram_bytes_per_s, .. } = gpu;
        let (arch, units) = (Some(arch), Some(sms));
        Ok(CounterSource {
            gpu: GpuFacts { name, arch, units, clock_hz, peak_dram_bytes_per_s },
            stream: Box::new(stream),
            metrics: metrics.iter().map(|name| (name.clone(), Nature::of_nvidia(name))).collect(),
            plan,
            columns,
            missing,
        })
    }
}

impl CounterHardware for Hardware {
    fn vendor_id(&self) -> u32 {
        gputally_core::vendor::NVIDIA
    }

    fn gpus(&self) -> Result<Vec<(u32, GpuUuid)>, Fault> {
        let mut gpus = Driver::start().and_then(Driver::gpus).map_err(fault)?;
        let rank = LOCAL_RANKS.iter().find_map(|name| env::var(name).ok()?.parse::<usize>().ok());
        let own = rank.filter(|_| self.spool.is_some()).and_then(|it| it.checked_rem(gpus.len()));
        gpus.retain(|gpu| own.is_none_or(|own| own == gpu.index as usize));
        Ok(gpus.into_iter().map(|gpu| (gpu.index, gpu.uuid)).collect())
    }

    fn find(&self, uuid: GpuUuid) -> Result<CounterSource, Fault> {
        let gpus = Driver::start().and_then(Driver::gpus).map_err(fault)?;
        let gpu = gpus.into_iter().find(|gpu| gpu.uuid == uuid).ok_or_else(|| {
            Fault::Lasting(Notice::new(
                "CUDA hides this GPU from gputally",
                "set CUDA_VISIBLE_DEVICES for gputally as for the program, or not at all",
            ))
        })?;
        self.source(gpu, self.cupti()?).map_err(fault)
    }

    fn counter_names(&self) -> Vec<String> {
        let defaults =
            gputally_nvidia::default_counters().filter(|_| self.request.wants_defaults());
        self.request.hardware_names().chain(defaults).map(String::from).collect()
    }

    fn tracer_cost(&self, device: &Device, work: &Work) -> TracerCost {
        let Some(shape) = work.shape.filter(|_| device.api == Api::Cuda) else {
            return TracerCost::Known(0.0);
        };
        let arch = device.arch.as_deref().unwrap_or_default();
        match gputally_nvidia::tracer_instructions(arch, shape.grid, shape.block) {
            0.0 => {
                let product = |sizes: [u32; 3]| sizes.into_iter().map(f64::from).product::<f64>();
                TracerCost::Unknown {
                    warps: product(shape.grid) * (product(shape.block) / 32.0).ceil(),
                }
            }
            instructions => TracerCost::Known(instructions),
        }
    }
}

fn fault(error: Error) -> Fault {
    match (error.is_overflow(), error.is_busy()) {
        (true, _) => Fault::Overflow,
        (_, true) => Fault::Busy(notice(error)),
        _ => Fault::Lasting(notice(error)),
    }
}

/// The sampler stands before the turn, so that it is given back first.
struct SamplerStream {
    config: Arc<Config>,
    chip: String,
    ordinal: u32,
    uuid: GpuUuid,
    sampler: Option<Sampler>,
    turn: Turn,
}

impl SamplerStream {
    fn with(&mut self, work: impl FnOnce(&mut Sampler) -> Result<(), Error>) -> Result<(), Fault> {
        self.sampler.as_mut().map_or(Ok(()), work).map_err(fault)
    }
}

impl CounterStream for SamplerStream {
    fn finest_interval(&self) -> Duration {
        Period::shortest(&self.chip)
    }

    fn open(&mut self, interval: Duration, capacity: usize) -> Result<usize, Fault> {
        self.close();
        let period = Period::at_least(interval, &self.chip);
        // Here CUPTI's code for an overflow means that it had no memory.
        let sampler =
            Sampler::open(&self.config, self.ordinal, period, capacity).map_err(|error| {
                if error.is_overflow() { Fault::Lasting(notice(error)) } else { fault(error) }
            })?;
        Ok(self.sampler.insert(sampler).capacity())
    }

    fn start(&mut self) -> Result<(), Fault> {
        self.with(Sampler::start)
    }

    fn stop(&mut self) -> Result<(), Fault> {
        self.with(Sampler::stop)
    }

    fn drain(&mut self, samples: &mut Samples) -> Result<(), Fault> {
        let mut taken = cupti::Samples::default();
        let drained = self.with(|sampler| sampler.drain(&mut taken).map(drop));
        samples.spans.append(&mut taken.spans);
        samples.values.append(&mut taken.values);
        drained
    }

    fn close(&mut self) {
        self.sampler = None;
    }

    fn memory_in_use(&self) -> Option<u64> {
        gputally_nvidia::memory_in_use(self.uuid)
    }

    fn claim_turn(&mut self) -> bool {
        self.turn.try_take()
    }

    fn take_spare_turn(&mut self) -> bool {
        self.turn.take_if_unwanted()
    }

    fn is_turn_wanted(&self) -> bool {
        self.turn.is_wanted()
    }

    fn leave_turn(&mut self) {
        self.turn.leave();
    }
}
