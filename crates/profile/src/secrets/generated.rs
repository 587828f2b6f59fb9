//! Secrets that nothing announces, known only by not looking like anything that a person would name.

use std::ops::Range;

use super::{BREAK, names};

/// What joins the parts of a key, as in Base64, and those of a name.
const JOINTS: [char; 4] = ['-', '_', '+', '/'];

/// For `a` to `z`, the letters that commonly follow it in English. Most random pairs are not here.
const FOLLOWERS: [&str; 26] = [
    "bcdgilmnprstuvxy",
    "aeilouy",
    "acehiklortu",
    "adeiorsu",
    "acdefglmnprstvwx",
    "aefiloru",
    "aehilnoru",
    "aeiotu",
    "abcdefglmnoprstvxz",
    "eo",
    "ei",
    "adeilostuy",
    "abeimopu",
    "acdefginostuv",
    "abcdfgiklmnoprstuvw",
    "aeiloprtu",
    "u",
    "acdegikmnorstuy",
    "acehiopstu",
    "acehiorstuy",
    "abcdeflmnprst",
    "aei",
    "aehio",
    "pt",
    "enps",
    "e",
];

/// The random strings and the passwords in a command's arguments. The program's own name is kept.
pub(super) fn in_arguments(text: &str) -> Vec<Range<usize>> {
    let place = |part: &str| super::place_in(text, part);
    let arguments = text.split_once(BREAK).map_or("", |(_, arguments)| arguments);
    let mut secrets = Vec::new();
    let mut previous = "";
    for phrase in arguments.split([BREAK, ' ']) {
        let is_address = phrase.contains("://");
        let words = phrase.split(|it: char| !it.is_ascii_alphanumeric() && !JOINTS.contains(&it));
        for word in words.filter(|word| !word.is_empty()) {
            if !names::announces_public_id(std::mem::replace(&mut previous, word)) {
                let (start, is_path) = (place(word).start, !is_address && word.contains('/'));
                secrets.extend(in_word(word, is_path).map(|it| start + it.start..start + it.end));
            }
        }
    }
    let values = arguments.split(BREAK).filter_map(|argument| match argument.starts_with('-') {
        true => Some(argument.split_once('=')?.1),
        false => Some(argument),
    });
    secrets.extend(values.filter(|value| is_password(value)).map(place));
    secrets
}

/// Each random part, with the parts beside it that are no words either. Folders are often named by
/// a digest or a UUID, so a path keeps those.
fn in_word(word: &str, is_path: bool) -> impl Iterator<Item = Range<usize>> {
    let parts: Vec<_> = word.split(JOINTS).filter(|part| !part.is_empty()).collect();
    let span = |parts: &[&str]| {
        super::place_in(word, parts[0]).start..super::place_in(word, parts[parts.len() - 1]).end
    };
    let is_uuid = |parts: &&[&str]| {
        parts.iter().map(|it| it.len()).eq([8, 4, 4, 4, 12]) && parts.iter().all(|it| is_hex(it))
    };
    let is_gpu = word.starts_with("GPU-") || word.starts_with("MIG-");
    let uuids = parts.windows(5).filter(is_uuid).filter(|_| !is_gpu && !is_path);
    let is_folder = |part: &str| is_path && part.len() >= 12 && is_hex(part);
    let groups = parts.chunk_by(|a, b| [a, b].iter().all(|it| !is_wordy(it) && !is_folder(it)));
    let keys = groups.filter(|group| !is_folder(group[0])).filter(|group| {
        let joined = group.concat();
        group.iter().any(|part| is_random(part))
            || is_random(&joined) && joined.len() >= 6 * group.len() && mixes_cases(&joined)
    });
    Vec::from_iter(uuids.chain(keys).map(span)).into_iter()
}

fn is_random(part: &str) -> bool {
    /// Fewer letters are those of a shape or a date, as in `64x64x3` and `20240101T120000Z`.
    const LEAST_DIFFERENT_LETTERS: u32 = 3;
    let letters = part.bytes().filter(u8::is_ascii_alphabetic);
    let different = letters.fold(0_u32, |set, letter| set | 1 << (letter % 32)).count_ones();
    let has_digit = part.contains(|letter: char| letter.is_ascii_digit());
    let least_length = if has_digit && has_both_cases(part) { 12 } else { 16 };
    let least_different = if is_hex(part) { 1 } else { LEAST_DIFFERENT_LETTERS };
    part.len() >= least_length && different >= least_different && !is_wordy(part)
}

/// Whether most of it is words, as in `Llama3Instruct70B`.
fn is_wordy(part: &str) -> bool {
    let is_in_word = |pair: &&[u8]| {
        let first = pair[0].to_ascii_lowercase().wrapping_sub(b'a');
        let second = char::from(pair[1].to_ascii_lowercase());
        let begins_word = pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
        !begins_word && FOLLOWERS.get(usize::from(first)).is_some_and(|it| it.contains(second))
    };
    let in_words = part.as_bytes().windows(2).filter(is_in_word).count();
    // Digits and capitals part words, so fewer pairs lie in them.
    let least_percent = if part.bytes().all(|it| it.is_ascii_lowercase()) { 62 } else { 50 };
    let is_digest = part.len() >= 16 && is_hex(part);
    !is_digest && 100 * in_words >= least_percent * part.len()
}

/// Whether it has all that rules for passwords ask for, as `Tr0ub4dor&3` has, and is no path, address,
/// pattern or script.
fn is_password(value: &str) -> bool {
    let is_symbol = |letter: char| "!#$%&@^".contains(letter);
    (8..=64).contains(&value.len())
        && value
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || is_symbol(it) || "*?-_".contains(it))
        && value.contains(is_symbol)
        && value.contains(|letter: char| letter.is_ascii_digit())
        && has_both_cases(value)
}

/// Whether capitals keep following small letters, as they seldom do in `H100-80GB-fp16`.
fn mixes_cases(text: &str) -> bool {
    let pairs = text.as_bytes().windows(2);
    let rises = pairs.filter(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase());
    rises.count() >= 3
}

fn has_both_cases(text: &str) -> bool {
    text.bytes().any(|it| it.is_ascii_lowercase()) && text.bytes().any(|it| it.is_ascii_uppercase())
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|it| it.is_ascii_hexdigit())
}
