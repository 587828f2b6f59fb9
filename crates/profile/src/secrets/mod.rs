//! Masks the tokens, keys and passwords in a command, since profiles and pages get passed around.

mod generated;
mod names;
mod shapes;

use std::ops::Range;

use self::names::Sign;

const MASK: &str = "***";

/// Stands between arguments, none of which can hold it.
const BREAK: char = '\0';

const QUOTES: [char; 2] = ['"', '\''];

/// The command with `***` in place of each secret. Scripts and JSON inside an argument are searched
/// too.
pub fn mask_secrets(command: &[String]) -> Vec<String> {
    mask_secrets_of(command, &[])
}

/// The same, and the values of those of these variables that are named as secrets, since a shell
/// puts `$API_KEY` wherever it is asked to.
pub fn mask_secrets_of(command: &[String], variables: &[(String, String)]) -> Vec<String> {
    let text = command.join(&BREAK.to_string());
    let mut is_secret = vec![false; text.len() + 1];
    let values = variables.iter().filter(|(name, value)| names::holds_secret(name, value));
    let expanded = values.flat_map(|(_, value)| text.matches(value)).map(|it| place_in(&text, it));
    let found =
        [shapes::in_addresses(&text), Scanner::secrets(&text), generated::in_arguments(&text)];
    for secret in found.into_iter().flatten().chain(expanded) {
        is_secret[secret].fill(true);
    }
    let mut start = 0;
    let mask = |word: &String| {
        let is_secret = &is_secret[start..];
        start += word.len() + 1;
        let mut masked = String::new();
        for (at, letter) in word.char_indices() {
            if !is_secret[at] {
                masked.push(letter);
            } else if at == 0 || !is_secret[at - 1] {
                masked += MASK;
            }
        }
        masked
    };
    command.iter().map(mask).collect()
}

/// Where a slice of `text` lies in it.
fn place_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Walks over the names in a command, and looks at what follows each.
struct Scanner<'a> {
    text: &'a str,
    /// The short flag that takes a password in the last program that was named.
    password_flag: Option<&'static str>,
}

impl<'a> Scanner<'a> {
    fn secrets(text: &'a str) -> Vec<Range<usize>> {
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "_-.+".contains(letter);
        let mut scanner = Self { text, password_flag: None };
        let (mut secrets, mut at) = (Vec::new(), 0);
        while let Some(skipped) = text[at..].find(is_in_name) {
            let name = scanner.until(at + skipped, |letter| !is_in_name(letter));
            let first = scanner.secret_at(name.clone());
            // A flag may take several, as `--api-key A B` does.
            let is_flag =
                text[name.clone()].starts_with("--") && !text[name.end..].starts_with('=');
            let next = |last: &Range<usize>| scanner.generated_after(last.end).filter(|_| is_flag);
            secrets.extend(std::iter::successors(first, next));
            at = secrets.last().map_or(name.end, |secret| secret.end.max(name.end));
        }
        secrets
    }

    fn secret_at(&mut self, place: Range<usize>) -> Option<Range<usize>> {
        let name = &self.text[place.clone()];
        if shapes::is_token(name) {
            return Some(place);
        }
        if shapes::begins_private_key(&self.text[place.start..]) {
            return Some(
                self.until(place.start, |letter| letter == BREAK || QUOTES.contains(&letter)),
            );
        }
        self.password_flag = names::password_flag(name).or(self.password_flag);
        if name == "login" || name.ends_with(".login") {
            let is_call = self.text[place.end..].starts_with('(');
            let given =
                if is_call { Some(self.word(place.end + 1)) } else { self.next_word(place.end) };
            return given.filter(|it| self.is_generated(it));
        }
        if let Some(flag) = self.password_flag.filter(|flag| name.starts_with(flag)) {
            self.password_flag = None;
            let is_attached = name != flag;
            return if is_attached {
                Some(self.word(place.start + flag.len()))
            } else {
                self.next_word(place.end)
            };
        }
        if name == "Bearer" {
            return self.next_word(place.end);
        }
        if matches!(name, "-u" | "--user" | "--proxy-user") {
            return self.password_of_user(place.end);
        }
        let sign = names::sign_of(name, self.text[..place.start].ends_with(['?', '&']))?;
        let value = self.value_of(place)?;
        sign.holds_for(&self.text[value.clone()]).then_some(value)
    }

    fn generated_after(&self, end: usize) -> Option<Range<usize>> {
        self.next_word(end).filter(|it| self.is_generated(it))
    }

    /// Whether a word that no name announces looks like a key, and not like a model's or a file's name.
    fn is_generated(&self, word: &Range<usize>) -> bool {
        let word = &self.text[word.clone()];
        Sign::Faint.holds_for(word) && word.bytes().all(|it| it.is_ascii_alphanumeric())
    }

    /// As in `NAME=VALUE`, `--name VALUE`, `Name: VALUE` and `"name": "VALUE"`.
    fn value_of(&self, name: Range<usize>) -> Option<Range<usize>> {
        let after = &self.text[name.end..];
        if after.starts_with('=') && self.begins_plain_argument(name.start) {
            return Some(self.until(name.end + 1, |letter| letter == BREAK));
        }
        let unquoted = after.trim_start_matches(['\\', '"', '\'', ']']);
        let Some(assigned) = unquoted.trim_start_matches(' ').strip_prefix(['=', ':']) else {
            return self.text[name.clone()].starts_with('-').then(|| self.next_word(name.end))?;
        };
        let value = assigned.trim_start_matches(' ');
        let start = self.text.len() - value.len();
        if after.starts_with(':') && !value.starts_with(QUOTES) {
            // Not `secret:latest` or `auth://`.
            let before = &self.text[..name.start];
            let is_windows_flag = before.ends_with("\0/");
            let is_header = value.len() < assigned.len()
                || is_windows_flag && !value.contains('/')
                || names::is_header(&self.text[name]) && !before.ends_with("://");
            return is_header.then(|| self.header_value(start));
        }
        let is_empty = after.starts_with("= ") && !value.starts_with(QUOTES);
        Some(self.word(start)).filter(|value| !is_empty && !self.is_expansion(value))
    }

    /// Whether an argument begins here that is not the script of `sh -c`.
    fn begins_plain_argument(&self, at: usize) -> bool {
        let Some(before) = self.text[..at].strip_suffix(BREAK) else { return at == 0 };
        let flag = before.rsplit(BREAK).next().unwrap_or_default();
        !(flag.starts_with('-') && flag.ends_with('c') && flag.len() <= 4)
    }

    fn header_value(&self, start: usize) -> Range<usize> {
        let schemes = ["Bearer ", "Basic ", "Token ", "token "];
        let scheme = schemes.into_iter().find(|scheme| self.text[start..].starts_with(scheme));
        let ends = |letter| matches!(letter, BREAK | '\n') || QUOTES.contains(&letter);
        self.until(start + scheme.map_or(0, str::len), ends)
    }

    /// In `--user NAME:PASSWORD`, but not in `--user 1000:1000`.
    fn password_of_user(&self, flag_end: usize) -> Option<Range<usize>> {
        let value = match self.text[flag_end..].starts_with('=') {
            true => self.word(flag_end + 1),
            false => self.next_word(flag_end)?,
        };
        let (user, password) = self.text[value.clone()].split_once(':')?;
        let is_other = user.parse::<u32>().is_ok() || password.starts_with("//");
        (!is_other).then_some(value.end - password.len()..value.end)
    }

    /// The next argument, or the next word of a script, unless it is a flag.
    fn next_word(&self, end: usize) -> Option<Range<usize>> {
        let after = &self.text[end..];
        let word = if after.starts_with(BREAK) {
            self.until(end + 1, |letter| letter == BREAK)
        } else {
            let rest = after
                .trim_start_matches([' ', '\t'])
                .trim_start_matches("\\\n")
                .trim_start_matches([' ', '\t']);
            let word = (rest.len() < after.len()).then(|| self.word(self.text.len() - rest.len()));
            word.filter(|word| !self.is_expansion(word))?
        };
        let text = &self.text[word.clone()];
        let is_flag = text.starts_with("--") || (text.starts_with('-') && text.len() == 2);
        (!is_flag).then_some(word)
    }

    /// A word of a script, without its quotes.
    fn word(&self, start: usize) -> Range<usize> {
        let rest = &self.text[start..];
        let quote = ["\\\"", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote));
        let inside = start + quote.map_or(0, str::len);
        let mut is_escaped = false;
        self.until(inside, |letter| {
            let closes = match quote {
                Some(quote) => quote.starts_with(letter),
                None => letter.is_whitespace() || ";&|\"'".contains(letter),
            };
            let ends = letter == BREAK || (closes && !is_escaped);
            is_escaped = !is_escaped && letter == '\\' && quote != Some("'");
            ends
        })
    }

    /// `$TOKEN` in a script names a secret without giving it away.
    fn is_expansion(&self, word: &Range<usize>) -> bool {
        self.text[word.clone()].starts_with('$') && !self.text[..word.start].ends_with('\'')
    }

    fn until(&self, start: usize, ends: impl FnMut(char) -> bool) -> Range<usize> {
        start..self.text[start..].find(ends).map_or(self.text.len(), |length| start + length)
    }
}
