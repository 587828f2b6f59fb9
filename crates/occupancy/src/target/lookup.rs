//! From a name as a person or a driver spells it to a target.

use super::Target;
use crate::Error;

const NEAR_NAMES: usize = 4;
const LONGEST_NAME: usize = 200;

pub fn find(name: &str) -> Result<Target, Error> {
    let name: String = name.trim().chars().take(LONGEST_NAME).collect();
    let lowercase = name.to_ascii_lowercase();
    by_architecture(&lowercase)
        .or_else(|| by_product(&lowercase))
        .ok_or_else(|| Error::UnknownTarget { near: near_names(&lowercase), name })
}

/// Takes `gfx90a:xnack+`, and `sm_90`, `sm90a`, `compute_90` or `9.0`.
fn by_architecture(name: &str) -> Option<Target> {
    let processor = name.split(':').next()?;
    let number = processor.trim_start_matches("sm").trim_start_matches("compute");
    let sm = format!("sm_{}", number.trim_end_matches(['a', 'f']).replace(['_', '.', '-'], ""));
    Target::all().find(|target| target.name() == processor || target.name() == sm)
}

/// Finds a product within a longer name, such as `NVIDIA H100 80GB HBM3`. The longest one wins.
fn by_product(name: &str) -> Option<Target> {
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let tails: Vec<&[&str]> = (0..words.len()).map(|start| &words[start..]).collect();
    products()
        .filter(|(product, _)| {
            let product = product.to_ascii_lowercase().replace(' ', "");
            tails.iter().any(|tail| begins_with_product(tail, &product))
        })
        .max_by_key(|(product, _)| product.len())
        .map(|(_, target)| target)
}

/// A product ends with a word, or where its number gives way to a variant's letters: `MI300X` is
/// an `MI300`, but `A100` is no `A10`.
fn begins_with_product(words: &[&str], product: &str) -> bool {
    let mut rest = product;
    for word in words {
        if let Some(variant) = word.strip_prefix(rest) {
            let ends_number = rest.ends_with(|c: char| c.is_ascii_digit())
                && variant.len() <= 3
                && variant.bytes().all(|byte| byte.is_ascii_alphabetic());
            return variant.is_empty() || ends_number;
        }
        let Some(after) = rest.strip_prefix(word) else { return false };
        rest = after;
    }
    false
}

fn products() -> impl Iterator<Item = (&'static str, Target)> {
    Target::all().flat_map(|target| target.products().map(move |product| (product, target)))
}

fn near_names(name: &str) -> Vec<&'static str> {
    let known = Target::all().map(Target::name).chain(products().map(|(product, _)| product));
    // A generation, such as `gfx11`, is nearest to its own targets.
    let likeness =
        |known: &str| strsim::jaro_winkler(name, known) + f64::from(known.starts_with(name));
    let mut scored: Vec<(f64, &str)> =
        known.map(|known| (likeness(&known.to_ascii_lowercase()), known)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.iter().take(NEAR_NAMES).map(|&(_, known)| known).collect()
}
