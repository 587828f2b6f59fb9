//! Which devices a `--device` means.

use anyhow::bail;

use super::{Api, Opened};

/// The one device that `selector` means. Without one, it is the best that there is.
pub fn open(selector: Option<&str>) -> anyhow::Result<Opened> {
    let mut devices = matching(selector, &Api::present())?;
    devices.sort_by_key(|device| (device.rank, device.api));
    let best = devices.remove(0);
    let by_name = selector.is_some_and(|text| named_api(&normal(text)).is_none());
    // One GPU is listed under each API, with more or less after its name.
    let is_other = |other: &&Opened| other.api == best.api && other.name != best.name;
    if let Some(other) = devices.iter().find(is_other).filter(|_| by_name) {
        bail!("both {} and {} match: give --device the id", label(&best), label(other));
    }
    Ok(best)
}

/// The devices of these APIs that `selector` means, of which there is at least one. It is an id
/// such as `vulkan:0`, an API, a number that is the same in any API's ids, or a part of a name.
pub fn matching(selector: Option<&str>, apis: &[Api]) -> anyhow::Result<Vec<Opened>> {
    let wanted = normal(selector.unwrap_or_default());
    let only = named_api(&wanted);
    if let Some(api) = only.filter(|api| !apis.contains(api)) {
        let names: Vec<_> = apis.iter().map(|api| api.name()).collect();
        bail!("--device cannot be of {} here: choose among {}", api.name(), names.join(", "));
    }
    let (mut matched, mut others) = (Vec::new(), Vec::new());
    for api in apis.iter().filter(|api| only.is_none_or(|only| only == **api)) {
        for found in api.devices() {
            match found {
                Ok(device) if matches(&device, &wanted) => matched.push(device),
                Ok(device) => others.push(label(&device)),
                Err(reason) => others.push(format!("{}: {reason}", api.name())),
            }
        }
    }
    if matched.is_empty() {
        let what =
            selector.map_or("there is no device".into(), |it| format!("no device matches {it:?}"));
        bail!("{what}. This is what was found:\n  {}", others.join("\n  "));
    }
    Ok(matched)
}

fn matches(device: &Opened, wanted: &str) -> bool {
    let (api, number) = device.id.split_once(':').unwrap_or_default();
    // No name is searched for a short number, since `0` is in most of them.
    let is_number = wanted.len() <= 2 && wanted.parse::<u8>().is_ok();
    [&device.id, api, number].contains(&wanted)
        || (!is_number && normal(&device.name).contains(wanted))
}

fn named_api(wanted: &str) -> Option<Api> {
    Api::ALL.into_iter().find(|api| wanted.split(':').next() == Some(api.name()))
}

fn normal(text: &str) -> String {
    text.trim().to_lowercase()
}

fn label(device: &Opened) -> String {
    format!("{} ({})", device.id, device.name)
}
