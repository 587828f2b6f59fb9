//! The architecture and product tables under `data/`, parsed on first use.

use std::str::FromStr;
use std::sync::LazyLock;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

pub static AMD: LazyLock<Vec<Amd>> = LazyLock::new(|| load(include_str!("../../data/amd.csv")));
pub static NVIDIA: LazyLock<Vec<Nvidia>> =
    LazyLock::new(|| load(include_str!("../../data/nvidia.csv")));
pub static PRODUCTS: LazyLock<Vec<Products>> =
    LazyLock::new(|| load(include_str!("../../data/products.csv")));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Amd {
    #[serde(deserialize_with = "words")]
    pub names: Vec<String>,
    pub family: String,
    pub major: u32,
    pub wave_size: u32,
    pub slots: u32,
    pub vgpr_file: u32,
    pub vgpr_granule: u32,
    pub agprs: Agprs,
    pub sgpr_file: u32,
    pub sgpr_granule: u32,
    pub sgpr_trap_reserve: u32,
    pub max_sgprs: u32,
    #[serde(deserialize_with = "words")]
    pub compiler_sgpr_steps: Vec<u32>,
    pub lds_kib: u32,
    pub lds_granule: u32,
    #[serde(deserialize_with = "words")]
    #[cfg_attr(not(feature = "binaries"), expect(dead_code))]
    pub elf_machines: Vec<u8>,
    #[cfg_attr(not(feature = "binaries"), expect(dead_code))]
    pub generic: Option<String>,
}

/// Where a target keeps its accumulation registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Agprs {
    None,
    OwnFile,
    Shared,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nvidia {
    #[serde(deserialize_with = "words")]
    pub names: Vec<String>,
    pub family: String,
    pub major: u32,
    pub warps: u32,
    pub blocks: u32,
    pub barriers: Option<u32>,
    pub register_partitions: u32,
    pub block_registers: u32,
    pub block_reserve: u32,
    pub shared_granule: u32,
    #[serde(deserialize_with = "words")]
    pub pools_kib: Vec<u32>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Products {
    pub target: String,
    pub products: String,
}

fn load<T: DeserializeOwned>(text: &str) -> Vec<T> {
    let mut reader = csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(text.as_bytes());
    reader.deserialize().map(|row| row.expect("the built-in tables are tested")).collect()
}

fn words<'de, D: Deserializer<'de>, T: FromStr>(field: D) -> Result<Vec<T>, D::Error> {
    let text = String::deserialize(field)?;
    text.split_whitespace().map(|word| word.parse().map_err(|_| D::Error::custom(word))).collect()
}
