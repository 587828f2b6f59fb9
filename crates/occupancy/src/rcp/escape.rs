//! Nothing in the file is quoted, so names escape their punctuation as HTML does.

/// RCP has the first two. The others keep any name on its line, and out of a spreadsheet's formulas.
const ENTITIES: [(char, &str); 11] = [
    (',', "comma"),
    (' ', "nbsp"),
    ('&', "amp"),
    ('"', "quot"),
    ('\t', "Tab"),
    ('\n', "NewLine"),
    ('\r', "#13"),
    ('=', "equals"),
    ('+', "plus"),
    ('-', "#45"),
    ('@', "commat"),
];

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
            '&' => [';', SHIELD].iter().any(|&end| entity_at(&text[index..], end).is_some()),
            ' ' | '=' | '+' | '-' | '@' => is_harmful(index, c),
            _ => true,
        };
        match ENTITIES.iter().find(|&&(escapes, _)| is_needed && escapes == c) {
            Some((_, entity)) => escaped.extend(["&", entity, ";"]),
            None => escaped.push(c),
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

fn entity_at(text: &str, end: char) -> Option<(char, &'static str)> {
    let text = text.strip_prefix('&')?;
    ENTITIES.into_iter().find(|(_, it)| text.strip_prefix(it).is_some_and(|it| it.starts_with(end)))
}
