//! Keeps users' text as text, and fits it to a width.

use std::borrow::Cow;

use unicode_width::UnicodeWidthChar;

/// Text with its control characters spelled out, so that it cannot move the cursor, change
/// colours or reverse the line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut printable = String::new();
    for character in text.chars() {
        if is_active(character) {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable.into()
}

fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A command as it would be typed into a POSIX shell.
pub fn shell_words(words: &[String]) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-+=.,:/@%".contains(letter);
    let quote = |word: &String| match !word.is_empty() && word.chars().all(is_plain) {
        true => word.clone(),
        false => format!("'{}'", printable(word).replace('\'', r"'\''")),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The columns that text takes in a terminal.
pub fn width(text: &str) -> usize {
    text.chars().filter_map(UnicodeWidthChar::width).sum()
}

/// Text of at most this many columns. The middle goes, since like names differ at either end.
pub fn fit(text: &str, columns: usize) -> Cow<'_, str> {
    // Characters of no width count as one here, which bounds the result's length too.
    fn leading_bytes(characters: impl Iterator<Item = char>, columns: usize) -> usize {
        let mut used = 0;
        let fits = |character: &char| {
            used += character.width().unwrap_or(1).max(1);
            used <= columns
        };
        characters.take_while(fits).map(char::len_utf8).sum()
    }
    if leading_bytes(text.chars(), columns) == text.len() {
        return text.into();
    }
    let tail_columns = columns / 3;
    let head = leading_bytes(text.chars(), columns.saturating_sub(tail_columns + 1));
    let tail = leading_bytes(text.chars().rev(), tail_columns);
    format!("{}…{}", &text[..head], &text[text.len() - tail..]).into()
}

/// Prose broken at spaces into lines of about this many columns; later lines are indented.
pub fn wrap(text: &str, columns: usize, indent: usize) -> String {
    let mut wrapped = String::new();
    let mut used = 0;
    for (index, word) in text.split(' ').enumerate() {
        if index > 0 {
            let breaks = used > indent && used + 1 + width(word) > columns;
            wrapped += &if breaks { format!("\n{:indent$}", "") } else { " ".to_owned() };
            used = if breaks { indent } else { used + 1 };
        }
        wrapped += word;
        used += width(word);
    }
    wrapped
}

/// A count and its noun, such as `1 call` or `1,200 calls`.
pub fn counted(count: u64, singular: &str, plural: &str) -> String {
    format!("{} {}", crate::units::whole(count), if count == 1 { singular } else { plural })
}
