//! What a client may ask about a context's device.

use std::ffi::{CString, c_char};

use gputally_amd::{Generation, Gpu};
use gputally_core::{SampleType, vendor};
use parking_lot::Mutex;

use super::context;
use crate::boundary::Out;
use crate::client::Client;
use crate::handles::Handle;
use crate::logging::c_string;
use crate::stamp::Release;
use crate::status::{Outcome, Status};

/// A device's names and sizes.
pub struct Facts {
    name: CString,
    device_id: u32,
    revision: u32,
    /// Its `GpaHwGeneration`, and the first release that has that value.
    generation: (u32, Release),
    /// Known on AMD's devices, and for any that the client has described.
    wave_slots: Mutex<Option<u32>>,
    chip: Mutex<Option<Gpu>>,
}

impl Facts {
    /// A device of which only the ids are known.
    pub fn new(name: &str, vendor_id: u32, device_id: u32) -> Self {
        let generation = match vendor_id {
            vendor::NVIDIA => 1,
            vendor::INTEL => 2,
            _ => 0,
        };
        Self {
            name: c_string(name),
            device_id,
            revision: 0,
            generation: (generation, Release(3, 0)),
            wave_slots: Mutex::new(None),
            chip: Mutex::new(None),
        }
    }

    /// The same device, which is this chip if it is one of AMD's.
    pub fn of_chip(self, gpu: Option<&Gpu>) -> Self {
        let Some(gpu) = gpu else { return self };
        let generation = match gpu.generation {
            Generation::Gfx10 => (7, Release(3, 4)),
            Generation::Gfx103 => (8, Release(3, 7)),
            Generation::Gfx11 => (9, Release(3, 12)),
            Generation::Gfx12 => (13, Release(4, 0)),
        };
        Self {
            revision: gpu.revision.unwrap_or(0),
            generation,
            wave_slots: Mutex::new(Some(gpu.max_waves())),
            chip: Mutex::new(Some(gpu.clone())),
            ..self
        }
    }
}

/// `GpaGetSupportedSampleTypes`.
pub fn sample_types(client: Client, id: Handle, out: Out<u32>) -> Outcome {
    let device = &context::get(id)?.native.device;
    let bits =
        [(SampleType::Discrete, 1), (SampleType::Streaming, 2), (SampleType::Instructions, 4)];
    out.set(match client.release() {
        Release(3, ..14) => 1,
        // These releases number their only type 0.
        Release(3, _) => 0,
        _ => bits.iter().filter(|(it, _)| device.catalog(*it).is_ok()).map(|(_, bit)| bit).sum(),
    })
}

/// `GpaGetDeviceAndRevisionId`. An id that the driver does not tell is 0.
pub fn ids(id: Handle, device_id: Out<u32>, revision: Out<u32>) -> Outcome {
    let facts = &context::get(id)?.native.facts;
    revision.check()?;
    device_id.set(facts.device_id)?;
    revision.set(facts.revision)
}

/// `GpaGetDeviceName`.
pub fn name(id: Handle, out: Out<*const c_char>) -> Outcome {
    out.set(context::get(id)?.native.facts.name.as_ptr())
}

/// `GpaGetDeviceGeneration`. One that is newer than the client's release is none.
pub fn generation(client: Client, id: Handle, out: Out<u32>) -> Outcome {
    let (generation, since) = context::get(id)?.native.facts.generation;
    out.set(if client.release() >= since { generation } else { 0 })
}

/// `GpaUpdateDeviceInformation`.
pub fn update(id: Handle, counts: [u32; 4]) -> Outcome {
    let [shader_engines, compute_units, simds, waves_per_simd] = counts;
    let wave_slots = simds.checked_mul(waves_per_simd).filter(|_| !counts.contains(&0));
    if wave_slots.is_none() {
        return Err(Status::InvalidParameter.because("a count is 0, or too large"));
    }
    let native = &context::get(id)?.native;
    *native.facts.wave_slots.lock() = wave_slots;
    let Some(chip) = &mut *native.facts.chip.lock() else { return Ok(()) };
    *chip = Gpu { shader_engines, compute_units, simds, waves_per_simd, ..chip.clone() };
    let with_formulas =
        [SampleType::Discrete, SampleType::Streaming, SampleType::StreamingAndInstructions];
    for catalog in with_formulas.into_iter().flat_map(|it| native.device.catalog(it)) {
        chip.constants()
            .into_iter()
            .for_each(|(name, value)| catalog.correct_constant(name, value));
    }
    Ok(())
}

/// `GpaGetDeviceMaxWaveSlots`.
pub fn wave_slots(id: Handle, out: Out<u32>) -> Outcome {
    tell_size(id, out, |facts| *facts.wave_slots.lock())
}

/// `GpaGetDeviceMaxVgprs`.
pub fn vgprs(id: Handle, out: Out<u32>) -> Outcome {
    tell_size(id, out, |facts| {
        facts.chip.lock().as_ref().and_then(|it| it.vgprs_per_simd.checked_mul(it.simds))
    })
}

/// `GpaGetDeviceMaxLdsBytes`.
pub fn lds_bytes(id: Handle, out: Out<u32>) -> Outcome {
    tell_size(id, out, |facts| {
        facts.chip.lock().as_ref().and_then(|it| it.lds_bytes_per_cu.checked_mul(it.compute_units))
    })
}

fn tell_size(id: Handle, out: Out<u32>, size: impl Fn(&Facts) -> Option<u32>) -> Outcome {
    let size = size(&context::get(id)?.native.facts);
    out.check()?;
    let unknown = || Status::HardwareNotSupported.because("this is known only of AMD's devices");
    out.set(size.ok_or_else(unknown)?)
}
