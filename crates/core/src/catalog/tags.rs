//! The tags that a `when` may name. One that no device can have would drop its counters unseen.

const WORDS: [&str; 12] = [
    "all", "amd", "nvidia", "cdna", "cdna2", "cdna3", "cdna4", "rdna", "rdna1", "rdna2", "rdna3",
    "rdna4",
];
const AMD_GENERATIONS: [&str; 9] = ["9", "10", "101", "10.1", "103", "10.3", "10_3", "11", "12"];
const AMD_MAJORS: [&str; 5] = ["8", "9", "10", "11", "12"];
const NVIDIA_FAMILIES: [&str; 7] = ["gv", "tu", "ga", "gh", "ad", "gb", "gr"];

/// Refuses a tag that has none of the vendors' forms.
pub(super) fn check(tag: &str) -> Result<(), String> {
    let lower = tag.to_ascii_lowercase();
    if WORDS.contains(&lower.as_str()) || is_amds(&lower) || is_nvidias(&lower) {
        return Ok(());
    }
    let tag: String = tag.chars().take(32).collect();
    Err(format!(
        "no device has the tag {tag:?}: there are all, amd, nvidia, AMD's generations and targets \
         (gfx11, gfx1102), and NVIDIA's architectures and chips (sm_90, gh100)"
    ))
}

fn is_amds(tag: &str) -> bool {
    let Some(number) = tag.strip_prefix("gfx") else { return false };
    let is_target = |major: &&str| {
        matches!(number.strip_prefix(major).map(str::as_bytes),
            Some([minor, step]) if minor.is_ascii_digit() && step.is_ascii_hexdigit())
    };
    AMD_GENERATIONS.contains(&number) || AMD_MAJORS.iter().any(is_target)
}

fn is_nvidias(tag: &str) -> bool {
    let capability = tag.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok());
    let is_chip = |family: &&str| {
        matches!(
            tag.strip_prefix(family).map(str::as_bytes),
            Some([b'1' | b'2', b'0'..=b'9', b'0'..=b'9' | b'a'..=b'f'])
        )
    };
    capability.is_some_and(|number| (70..200).contains(&number))
        || NVIDIA_FAMILIES.iter().any(is_chip)
}
