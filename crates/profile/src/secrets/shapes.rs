//! Secrets that show by their own form, whatever flag they follow.

use std::ops::Range;

use super::{BREAK, QUOTES};

/// How issuers begin their tokens, and the least length of the rest.
const TOKENS: [(&str, usize); 28] = [
    ("hf_", 30),
    ("api_org_", 30),
    ("wandb_v1_", 30),
    ("ghp_", 30),
    ("gho_", 30),
    ("ghu_", 30),
    ("ghs_", 30),
    ("ghr_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("sk-", 20),
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("rk_live_", 16),
    ("xoxb-", 10),
    ("xoxp-", 10),
    ("xapp-", 10),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 30),
    ("ya29.", 20),
    ("nvapi-", 30),
    ("npm_", 30),
    ("pypi-AgE", 30),
    ("dckr_pat_", 20),
    ("gsk_", 30),
    ("r8_", 30),
    ("eyJ", 30),
];

/// Addresses whose path is the secret.
const WEBHOOKS: [&str; 2] = ["hooks.slack.com/services/", "discord.com/api/webhooks/"];

/// Whether it begins as a token does, and goes on unlike `hf_llama_checkpoint_converter.py`.
pub(super) fn is_token(word: &str) -> bool {
    const GENERATED_RUN: usize = 16;
    TOKENS.iter().any(|&(start, least)| {
        word.strip_prefix(start).is_some_and(|rest| {
            let has_run = rest.split(['_', '-', '.']).any(|part| part.len() >= GENERATED_RUN);
            let capitals = rest.bytes().filter(u8::is_ascii_uppercase).count();
            rest.len() >= least && (has_run || capitals * 4 >= rest.len() || start.starts_with('x'))
        })
    })
}

pub(super) fn begins_private_key(text: &str) -> bool {
    let title = text.strip_prefix("-----BEGIN ").and_then(|rest| rest.split('-').next());
    title.is_some_and(|title| title.contains("PRIVATE KEY"))
}

/// The passwords in `scheme://user:password@host` and `user:password@host`, and webhooks' paths.
pub(super) fn in_addresses(text: &str) -> Vec<Range<usize>> {
    let place = |part: &str| super::place_in(text, part);
    let mut secrets = Vec::new();
    for word in text.split(|it: char| it == BREAK || it.is_whitespace() || QUOTES.contains(&it)) {
        if !word.contains("://") {
            secrets.extend(bare_password(word).map(place));
        }
        for address in word.split("://").skip(1) {
            let hook = WEBHOOKS.iter().find_map(|start| address.strip_prefix(start));
            secrets.extend(hook.or_else(|| password(address)).map(place));
        }
    }
    secrets
}

/// People leave `/` and `@` in passwords unescaped.
fn password(address: &str) -> Option<&str> {
    const LONGEST_USER: usize = 19;
    let Some((_, rest)) = address
        .split_once(':')
        .filter(|(user, rest)| !user.contains(['/', '[']) && rest.contains('@'))
    else {
        let (user, _) = address.split('/').next()?.rsplit_once('@')?;
        return (user.len() > LONGEST_USER).then_some(user);
    };
    let after_digits = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
    if after_digits.starts_with(['/', '?']) {
        return None;
    }
    let first = rest.find('@')?;
    let host_end = rest[first..].find(['/', '?']).map_or(rest.len(), |length| first + length);
    Some(&rest[..rest[..host_end].rfind('@')?])
}

/// Not `image:tag@sha256:…` or `npm:package@2`.
fn bare_password(word: &str) -> Option<&str> {
    let (login, host) = word.rsplit_once('@')?;
    let (user, password) = login.split_once(':')?;
    let is_host =
        host.starts_with(char::is_alphabetic) || host.parse::<std::net::Ipv4Addr>().is_ok();
    (is_host && !host.starts_with("sha256:") && !user.contains('/') && !password.contains('/'))
        .then_some(password)
}
