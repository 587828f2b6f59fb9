//! Nothing in the file is quoted, so names escape their punctuation as HTML does.

/// RCP has the first two. The others keep any name on its line, and out of a spreadsheet's formulas.
/// Any other character is escaped by its number, as `&#27;`.
const ENTITIES: [(char, &str); 9] = [
    (',', "comma"),
    (' ', "nbsp"),
    ('&', "amp"),
    ('"', "quot"),
    ('\t', "Tab"),
    ('\n', "NewLine"),
    ('=', "equals"),
    ('+', "plus"),
    ('@', "commat"),
];
const LONGEST_ENTITY: usize = 8;

/// Stands for the semicolon of an entity while a line is split, since that may be the separator.
const SHIELD: char = '\0';

pub fn name(text: &str) -> String {
    escape(text, |index, c| c == ' ' || index == 0)
}

/// The value of a `# Key=value` line, where spaces and signs are harmless.
pub fn setting(text: &str) -> String {
    escape(text, |_, _| false)
}

fn escape(text: &str, is_harmful: impl Fn(usize, char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (index, c) in text.char_indices() {
        let is_needed = match c {
            '&' => entity_at(&text[index..], ';').is_some(),
            ' ' | '=' | '+' | '-' | '@' => is_harmful(index, c),
            // These and the control characters would act on a terminal.
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
            _ => c == ',' || c == '"' || c.is_control(),
        };
        match ENTITIES.iter().find(|&&(escapes, _)| escapes == c) {
            _ if !is_needed => escaped.push(c),
            Some((_, entity)) => escaped.extend(["&", entity, ";"]),
            None => escaped += &format!("&#{};", u32::from(c)),
        }
    }
    escaped
}

/// Prepares text for splitting; [`restore`] then gives each field's name.
pub fn shield(text: &str) -> String {
    replace_entities(text, ';', |out, _, entity| {
        out.extend(["&", entity]);
        out.push(SHIELD);
    })
}

pub fn restore(shielded: &str) -> String {
    replace_entities(shielded, SHIELD, |out, c, _| out.push(c))
}

fn replace_entities(text: &str, end: char, write: impl Fn(&mut String, char, &str)) -> String {
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find('&') {
        out.push_str(&rest[..start]);
        let found = entity_at(&rest[start..], end);
        match found {
            Some((c, entity)) => write(&mut out, c, entity),
            None => out.push('&'),
        }
        rest = &rest[start + found.map_or(1, |(_, entity)| entity.len() + 2)..];
    }
    out + rest
}

fn entity_at(text: &str, end: char) -> Option<(char, &str)> {
    let text = text.strip_prefix('&')?;
    let (length, _) = text.char_indices().take(LONGEST_ENTITY + 1).find(|&(_, c)| c == end)?;
    let entity = &text[..length];
    let c = match entity.strip_prefix('#') {
        Some(number) if number.bytes().all(|byte| byte.is_ascii_digit()) => {
            char::from_u32(number.parse().ok()?)?
        }
        _ => ENTITIES.iter().find(|(_, name)| *name == entity)?.0,
    };
    Some((c, entity))
}
