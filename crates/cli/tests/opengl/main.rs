//! `gputally run` on OpenGL and OpenGL ES programs, with llvmpipe as the driver.

#![cfg(target_os = "linux")]

mod budget;
mod finding;
mod glmark2;
mod hardship;
mod live;
#[path = "../common/run.rs"]
mod run;
mod work;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use run::*;
use serde_json::Value as Json;
use tempfile::TempDir;

const LINKED: [&str; 3] = ["-lEGL", "-lOpenGL", "-pthread"];
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile("program", "linked", &LINKED));

/// Under another name, the driver is taken for a GPU's, whose results come some time later.
const AS_GPU: Variables = &[("force_gl_renderer", "some GPU")];

impl Run {
    /// A scene of the test program's.
    #[track_caller]
    fn of(scene: &[&str], variables: Variables) -> Self {
        Self::unchanged(&[], &PROGRAM, scene, variables)
    }

    #[track_caller]
    fn row(&self, name: &str) -> &Json {
        self.row_with("name", name)
    }

    fn rows(&self, metrics: &[&str]) -> Vec<String> {
        rows(&self.report, metrics)
    }
}

fn every_row(report: &Json) -> impl Iterator<Item = &Json> {
    ["rows", "regions"].into_iter().flat_map(|list| report[list].as_array().unwrap())
}

/// Each row's name without its hashes, its kind, its calls and some of its means, in their order.
fn rows(report: &Json, metrics: &[&str]) -> Vec<String> {
    let summary = |row: &Json| {
        let is_hash = |word: &&str| word.len() == 8 && u32::from_str_radix(word, 16).is_ok();
        let words = row["name"].as_str().unwrap().split(' ').filter(|word| !is_hash(word));
        let (name, kind) = (Vec::from_iter(words).join(" "), row["kind"].as_str().unwrap());
        let mean = |metric: &&str| row["metrics"][metric].as_f64().map(|it| format!(" {it}"));
        let means: String = metrics.iter().map(|it| mean(it).unwrap_or(" -".into())).collect();
        format!("{name}: {} {kind}{means}", row["calls"])
    };
    let mut rows: Vec<_> = every_row(report).map(summary).collect();
    rows.sort();
    rows
}
