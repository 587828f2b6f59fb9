//! The names of profiles, which must differ between the ranks of a job.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::platform;

/// Replaces `{host}`, `{rank}` and `{pid}`. Outside a job, the rank is 0.
pub fn fill_in(pattern: &Path) -> PathBuf {
    let Some(pattern) = pattern.to_str() else { return pattern.to_owned() };
    pattern
        .replace("{host}", &platform::host_name())
        .replace("{rank}", &gputally_spool::rank().unwrap_or(0).to_string())
        .replace("{pid}", &std::process::id().to_string())
        .into()
}

/// The profile's name, without its extension, when the user gives none.
pub fn default_stem(command: &[OsString]) -> String {
    let program = program_name(command);
    match gputally_spool::rank() {
        Some(rank) => {
            format!("{program}-{}-rank{rank}-{}", platform::host_name(), std::process::id())
        }
        None => program,
    }
}

/// A Python script says more than its interpreter does, and our own subcommand more than our name.
fn program_name(command: &[OsString]) -> String {
    const LONGEST: usize = 64;
    let words = || command.iter().map(Path::new);
    let script = words().find(|word| word.extension().is_some_and(|extension| extension == "py"));
    let program = words().find(|word| word.file_stem().is_none_or(|stem| stem != "gputally"));
    let stem = script.or(program).and_then(Path::file_stem).unwrap_or_default();
    let name: String = (stem.to_string_lossy().chars())
        .map(|letter| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' })
        .take(LONGEST)
        .collect();
    match name.trim_matches(['-', '_']) {
        "" => "profile".into(),
        name => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name_of(command: &[&str]) -> String {
        program_name(&command.iter().map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn a_profile_is_named_after_the_script_or_else_the_program() {
        assert_eq!(name_of(&["/usr/bin/vkcube", "--c", "50"]), "vkcube");
        assert_eq!(name_of(&["torchrun", "--nproc-per-node", "8", "src/train.py"]), "train");
        assert_eq!(name_of(&["/usr/bin/gputally", "demo", "--workload"]), "demo");
    }

    #[test]
    fn a_default_name_needs_no_quoting_and_is_never_a_flag() {
        assert_eq!(name_of(&["./-my game$"]), "my_game");
        assert_eq!(name_of(&[".."]), "profile");
    }
}
