//! GPUPerfAPI's declarations and answers, and an interpreter of its formulas.

use std::collections::HashMap;
use std::io::Read;
use std::sync::LazyLock;

use gputally_amd::Gpu;
use gputally_core::{Catalog, SampleType};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Reference {
    pub device: Device,
    pub limits: Limits,
    pub blocks: Vec<Block>,
    /// The block, instance, event and name.
    pub hardware_counters: Vec<(u16, u16, u16, String)>,
    pub counters: Vec<Counter>,
    pub sets: Vec<Set>,
}

#[derive(Deserialize)]
pub struct Device {
    pub name: String,
    pub device_id: u32,
    pub revision_id: u32,
    pub symbols: HashMap<String, f64>,
}

#[derive(Deserialize)]
pub struct Limits {
    pub sq_max_events: usize,
}

#[derive(Deserialize)]
pub struct Block {
    pub name: String,
    pub instances: u16,
    pub max_counters: u16,
    pub events: u16,
    pub sq_stage: Option<String>,
    pub isolated: bool,
    pub timing: bool,
    pub driver_block: Option<u32>,
}

#[derive(Deserialize)]
pub struct Counter {
    pub name: String,
    pub group: String,
    pub usage: String,
    pub data_type: String,
    pub uuid: String,
    pub inputs: Vec<usize>,
    pub formula: String,
    pub vectors: Vec<Vector>,
}

#[derive(Deserialize)]
pub struct Vector {
    pub inputs: Vec<f64>,
    pub result: f64,
}

#[derive(Deserialize)]
pub struct Set {
    pub counters: Vec<usize>,
    pub gpa_passes: usize,
    pub optimum: usize,
}

/// Each generation's reference with our catalog for its device; none without the data.
pub fn all() -> &'static [(Reference, Catalog)] {
    static ALL: LazyLock<Vec<(Reference, Catalog)>> = LazyLock::new(|| {
        let folder = gputally_testkit::reference().expect("asked for only when it is there");
        ["gfx10", "gfx103", "gfx11", "gfx12"].map(|generation| load(&folder, generation)).into()
    });
    if gputally_testkit::reference().is_some() { &ALL } else { &[] }
}

fn load(folder: &std::path::Path, generation: &str) -> (Reference, Catalog) {
    let file =
        std::fs::File::open(folder.join(format!("gpa/4.3-vk-{generation}.json.gz"))).unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
    let reference: Reference = serde_json::from_str(&text).unwrap();
    let gpu =
        Gpu::from_ids(reference.device.device_id, Some(reference.device.revision_id)).unwrap();
    let catalog = gpu.catalog(SampleType::Discrete).unwrap();
    (reference, catalog)
}

impl Reference {
    /// The value of a formula in GPUPerfAPI's reverse Polish notation.
    pub fn evaluate(&self, formula: &str, inputs: &[f64]) -> f64 {
        let mut stack: Vec<f64> = Vec::new();
        for token in formula.split(',') {
            if let Ok(index) = token.parse::<usize>() {
                stack.push(inputs[index]);
            } else if let Some(constant) = token.strip_prefix('(') {
                stack.push(constant.trim_end_matches(')').parse().unwrap());
            } else if let Some(symbol) = self.device.symbols.get(token) {
                stack.push(*symbol);
            } else {
                operate(token, &mut stack);
            }
        }
        assert_eq!(stack.len(), 1, "{formula}");
        stack[0]
    }
}

fn operate(token: &str, stack: &mut Vec<f64>) {
    let name = token.trim_end_matches(|character: char| character.is_ascii_digit());
    let count = token[name.len()..].parse().unwrap_or(2);
    let operands = match name {
        "ifnotzero" => 3,
        "vecsum" | "vecsub" | "comparemax" => 2 * count,
        "scalarmul" => count + 1,
        _ => count,
    };
    let popped = stack.split_off(stack.len() - operands);
    let values = popped.iter().copied();
    let pairs = values.clone().zip(values.clone().skip(count));
    match name {
        "+" | "sum" => stack.push(values.sum()),
        "-" => stack.push(popped[0] - popped[1]),
        "*" => stack.push(popped[0] * popped[1]),
        "/" => stack.push(if popped[1] == 0.0 { 0.0 } else { popped[0] / popped[1] }),
        "max" => stack.extend(values.reduce(f64::max)),
        "min" => stack.extend(values.reduce(f64::min)),
        "ifnotzero" => stack.push(if popped[2] != 0.0 { popped[1] } else { popped[0] }),
        "vecsum" => stack.extend(pairs.map(|(a, b)| a + b)),
        "vecsub" => stack.extend(pairs.map(|(a, b)| a - b)),
        "scalarmul" => stack.extend(values.skip(1).map(|value| value * popped[0])),
        "comparemax" => stack.push(pairs.filter(|pair| pair.1 != 0.0).fold(0.0, |a, b| b.0.max(a))),
        _ => panic!("unknown token {token}"),
    }
}
