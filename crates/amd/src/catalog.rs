//! Puts a device's catalog together from the files under `catalogs/`.

use gputally_core::{Catalog, Error, Result, SampleType};

use crate::{Generation, Gpu, rows};

macro_rules! file {
    ($name:literal) => {
        ($name, include_str!(concat!("../catalogs/", $name)))
    };
}

/// Each may name the counters of those before it.
const COUNTERS: [(&str, &str); 6] = [
    file!("timing.counters"),
    file!("geometry.counters"),
    file!("compute.counters"),
    file!("pixels.counters"),
    file!("memory.counters"),
    file!("portable.counters"),
];

const UUIDS: &str = include_str!("../catalogs/uuids");

impl Gpu {
    /// The hardware's counters for samples of this type. A back end adds its API's queries.
    pub fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        let mut catalog = Catalog::new().into_own(sample_type);
        if sample_type == SampleType::Instructions {
            return Ok(catalog);
        }
        if let Some(reason) = self.cannot_stream().filter(|_| sample_type.streams()) {
            return Err(Error::Unsupported(format!(
                "{} cannot stream counters, because {reason}: use discrete samples",
                self.target
            )));
        }
        catalog.set_hardware(self.hardware(sample_type.streams()));
        self.describe_device(&mut catalog);
        for (name, text) in [self.events()].into_iter().chain(COUNTERS) {
            catalog.define(name, text)?;
        }
        self.give_gpa_identities(&mut catalog);
        catalog.remove_uncountable();
        Ok(catalog)
    }

    fn events(&self) -> (&'static str, &'static str) {
        match self.generation {
            Generation::Gfx10 => file!("gfx10.events"),
            Generation::Gfx103 => file!("gfx103.events"),
            Generation::Gfx11 => file!("gfx11.events"),
            Generation::Gfx12 => file!("gfx12.events"),
        }
    }

    fn describe_device(&self, catalog: &mut Catalog) {
        for tag in ["amd", self.target].iter().chain(self.generation.names()) {
            catalog.add_tag(tag);
        }
        for (name, value) in self.constants() {
            catalog.add_constant(name, value);
        }
    }

    /// The sizes that formulas name.
    pub fn constants(&self) -> [(&'static str, f64); 6] {
        [
            ("NUM_SHADER_ENGINES", self.shader_engines.into()),
            ("NUM_SHADER_ARRAYS", self.shader_arrays.into()),
            ("NUM_CUS", self.compute_units.into()),
            ("NUM_SIMDS", self.simds.into()),
            ("MAX_WAVES", self.max_waves().into()),
            ("TS_FREQ", self.timestamp_hz),
        ]
    }

    fn give_gpa_identities(&self, catalog: &mut Catalog) {
        let generation = self.generation.names()[0];
        for row in rows(UUIDS).filter(|row| row.len() == 2 || row[2..].contains(&generation)) {
            let name = if row[0] == "GPUTime" { "time_ns" } else { row[0] };
            let uuid = row[1].parse().expect("the table of UUIDs holds UUIDs");
            catalog.set_gpa_identity(name, row[0], uuid);
        }
    }
}
