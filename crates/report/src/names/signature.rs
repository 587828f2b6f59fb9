//! Finds the parts of a demangled C++ name, in one pass and without recursion.

/// A function's own name, and its template arguments.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signature<'a> {
    pub function: &'a str,
    pub arguments: Option<&'a str>,
}

impl<'a> Signature<'a> {
    /// `None` if the name is not a C++ function's.
    pub fn parse(name: &'a str) -> Option<Self> {
        const ANONYMOUS: &str = "(anonymous namespace)";
        let mut start = 0;
        let mut template = None;
        let (mut angles, mut parentheses) = (0_usize, 0_usize);
        let mut last = None;
        for (at, character) in name.char_indices() {
            let outside = angles == 0 && parentheses == 0;
            match character {
                '(' => {
                    let function = &name[start..template.map_or(at, |(open, _)| open)];
                    if outside && is_identifier(function) && !name[at..].starts_with(ANONYMOUS) {
                        let arguments = template.map(|(open, close)| name[open + 1..close].trim());
                        last = Some(Self { function, arguments });
                    }
                    parentheses += 1;
                }
                ')' => parentheses = parentheses.checked_sub(1)?,
                // Within parentheses these may be operators.
                '<' if parentheses == 0 => {
                    if outside {
                        template = Some((at, name.len()));
                    }
                    angles += 1;
                }
                '>' if parentheses == 0 => {
                    angles = angles.checked_sub(1)?;
                    template = template.map(|(open, _)| (open, at));
                }
                ' ' | ':' if outside => (start, template) = (at + 1, None),
                _ => {}
            }
        }
        last
    }
}

/// The names of the types and functions in template arguments, without their namespaces.
pub(super) fn identifiers(arguments: &str) -> impl Iterator<Item = &str> {
    let mut rest = arguments;
    std::iter::from_fn(move || {
        loop {
            rest = &rest[rest.find(is_word)?..];
            let (word, after) = rest.split_at(rest.find(|it| !is_word(it)).unwrap_or(rest.len()));
            let is_cast =
                after.strip_prefix(')').is_some_and(|it| it.starts_with(char::is_numeric));
            rest = after;
            if is_identifier(word) && !after.starts_with("::") && !is_cast {
                return Some(word);
            }
        }
    })
}

/// Template arguments without their namespaces, if that leaves at most `limit` bytes.
pub(super) fn without_namespaces(arguments: &str, limit: usize) -> Option<String> {
    let mut kept = String::new();
    let mut pieces = arguments.split("::").peekable();
    while let Some(piece) = pieces.next() {
        kept += match pieces.peek() {
            Some(_) => piece.trim_end_matches("(anonymous namespace)").trim_end_matches(is_word),
            None => piece,
        };
        if kept.len() > limit {
            return None;
        }
    }
    Some(kept)
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_numeric()) && text.chars().all(is_word)
}
