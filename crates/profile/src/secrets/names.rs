//! The names of flags, variables and headers whose values are secret.

/// How surely a name tells of a secret.
#[derive(Clone, Copy)]
pub(super) enum Sign {
    /// Whatever its value.
    Certain,
    /// Unless its value is a small number or a path.
    Likely,
    /// Only if its value looks generated.
    Faint,
}

const CERTAIN_ENDINGS: &str = "password passwords passwd passphrase passcode secret apikey authkey accesskey \
    secretkey privatekey authtoken accesstoken apitoken authorization cookie";
const SWITCHES: &str = "no use ask prompt show hide skip require enable disable without";
const ENCODINGS: &str = "value b base hex string str";
const KINDS_OF_KEY: &str = "api access secret private auth license licence master encryption \
    signing session account subscription app client service admin consumer deploy wandb openai";
const KINDS_OF_PASS: &str = "db user admin root proxy ssh auth smtp ftp mysql pg redis key store";
const PASSES: &str = "forward backward fwd bwd both all";
const ORDINARY_KEYS: &str = "cache sort public primary partition text label data input output id";
const ORDINARY_TOKENS: &str = "eos bos eot eod pad padding unk sep cls mask blank stop start end \
    special per first last next max min num new by to image placeholder initializer trigger \
    prefix suffix class split";
const PUBLIC_IDS: &str = "revision rev commit sha hash digest checksum md uuid id run job \
    checkpoint ckpt resume";

/// `None` for an ordinary name, such as `--max-tokens`, `--tokenizer` or `--password-file`.
pub(super) fn sign_of(name: &str, is_in_query: bool) -> Option<Sign> {
    let mut parts = parts_of(name);
    while parts.len() > 1 && parts.last().is_some_and(|last| is_among(ENCODINGS, last)) {
        parts.pop();
    }
    let last = parts.pop()?;
    let before = parts.last().map_or("", String::as_str);
    let is_variable = !name.contains(|letter: char| letter.is_ascii_lowercase());
    let sign = match last.as_str() {
        _ if CERTAIN_ENDINGS.split(' ').any(|ending| last.ends_with(ending)) => Some(Sign::Certain),
        "token" if is_among(ORDINARY_TOKENS, before) => None,
        "token" | "pwd" | "pw" | "pat" | "jwt" | "bearer" | "auth" | "secrets" | "credential"
        | "credentials" | "creds" => Some(Sign::Likely),
        "key" | "keys" | "tokens" if is_among(KINDS_OF_KEY, before) => Some(Sign::Likely),
        "key" if is_variable && !before.is_empty() && !is_among(ORDINARY_KEYS, before) => {
            Some(Sign::Likely)
        }
        "key" | "sig" | "signature" if is_in_query => Some(Sign::Likely),
        "key" if !is_among(ORDINARY_KEYS, before) => Some(Sign::Faint),
        "pass" if is_among(KINDS_OF_PASS, before) => Some(Sign::Certain),
        "pass" if is_variable || before.is_empty() => Some(Sign::Likely),
        _ if is_variable && last.ends_with("token") => Some(Sign::Likely),
        "id" if before == "secret" => Some(Sign::Faint),
        _ => None,
    };
    // A switch may take the secret itself, as `--use_auth_token` does.
    let is_switch = parts.first().is_some_and(|first| is_among(SWITCHES, first));
    sign.map(|sign| if is_switch { Sign::Faint } else { sign })
}

/// Whether a variable of the environment holds a secret that is long enough to be known again.
pub(super) fn holds_secret(name: &str, value: &str) -> bool {
    value.len() >= 4 && name != "PWD" && sign_of(name, false).is_some_and(|it| it.holds_for(value))
}

/// Whether what follows looks random and is no secret, as after `--revision` or `sha256:`.
pub(super) fn announces_public_id(name: &str) -> bool {
    parts_of(name).last().is_some_and(|last| is_among(PUBLIC_IDS, last))
}

impl Sign {
    pub(super) fn holds_for(self, value: &str) -> bool {
        const GENERATED_LENGTH: usize = 16;
        let is_switch =
            ["true", "false", "none", "null"].iter().any(|it| value.eq_ignore_ascii_case(it));
        let is_small_number = value.len() < 4 && value.parse::<u16>().is_ok();
        match self {
            _ if is_switch => false,
            Self::Certain => true,
            Self::Likely => !is_small_number && !is_among(PASSES, value) && !is_path(value),
            Self::Faint => {
                let has_digit = value.contains(|letter: char| letter.is_ascii_digit());
                value.len() >= GENERATED_LENGTH
                    && has_digit
                    && !value.contains('.')
                    && !is_path(value)
            }
        }
    }
}

/// Base64 may begin with a slash too, but it is not all in lower case.
fn is_path(value: &str) -> bool {
    let is_absolute = value.starts_with('/') && !value.contains(char::is_uppercase);
    is_absolute
        || ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || [".json", ".pem", ".key", ".txt", ".yaml", ".yml"].iter().any(|end| value.ends_with(end))
}

/// Whether `NAME:` begins a header even with no space after it.
pub(super) fn is_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("x-")
        || is_among("authorization proxy-authorization cookie api-key private-token", &name)
}

/// The short flag with which this program or subcommand takes a password.
pub(super) fn password_flag(program: &str) -> Option<&'static str> {
    match program {
        "sshpass" | "login" | "mysql" | "mysqldump" | "mariadb" | "mongosh" => Some("-p"),
        "redis-cli" => Some("-a"),
        _ => None,
    }
}

/// The words of `--api-key`, `API_KEY_2` or `apiKey`, in lower case and without digits.
fn parts_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if follows_lower_case && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        follows_lower_case = letter.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(String::from).collect()
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}
