//! `gputally counters` and `gputally plan`, as a user runs them.

mod catalog_files;
mod listing;
mod planning;
mod vendors;

use std::process::{Command, Output};

use serde_json::Value;

fn gputally(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_gputally")).args(arguments).output().unwrap()
}

#[track_caller]
fn text(arguments: &[&str]) -> String {
    let output = gputally(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&text(&[arguments, &["--format", "json"]].concat())).unwrap()
}

#[track_caller]
fn names(arguments: &[&str]) -> Vec<String> {
    let listing = json(&[&["counters"], arguments].concat());
    listing["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["name"].as_str().unwrap().into())
        .collect()
}

#[track_caller]
fn refusal(arguments: &[&str]) -> String {
    let output = gputally(arguments);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    String::from_utf8(output.stderr).unwrap()
}
