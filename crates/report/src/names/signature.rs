//! Finds the parts of a demangled C++ name, in one pass and without recursion.

/// The own name of a function or a type, and its template arguments. A lambda goes by the function
/// that it is written in.
#[derive(Clone, Debug)]
pub(super) struct Signature<'a> {
    /// Its outermost namespace, or else its own name.
    pub root: &'a str,
    pub function: &'a str,
    pub arguments: Option<&'a str>,
    /// For a lambda, which of that function's it is, and so on inwards.
    pub lambdas: Vec<&'a str>,
}

impl<'a> Signature<'a> {
    /// `None` if the name is not one of C++'s.
    pub fn parse(name: &'a str) -> Option<Self> {
        let (mut path, mut start) = (0, 0);
        let mut template = None;
        let (mut angles, mut parentheses) = (0_usize, 0_usize);
        let (mut called, mut scope, mut lambdas) = (None, None, Vec::new());
        let named = |path: usize, start: usize, template: Option<(usize, usize)>, end: usize| {
            let function = &name[start..template.map_or(end, |(open, _)| open)];
            is_identifier(function).then(|| Self {
                root: word_at(&name[path..]),
                function,
                arguments: template.map(|(open, close)| name[open + 1..close].trim()),
                lambdas: Vec::new(),
            })
        };
        for (at, character) in name.char_indices() {
            let outside = angles == 0 && parentheses == 0;
            if outside && matches!(character, '(' | ':') {
                let found = named(path, start, template, at);
                if lambdas.is_empty() {
                    scope = found.clone().filter(|it| !NOT_SCOPES.contains(&it.function)).or(scope);
                }
                called = found.filter(|_| character == '(').or(called);
            }
            match character {
                '(' => parentheses += 1,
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
                '#' | '$' if outside => lambdas.push(word_at(&name[at + 1..])),
                ' ' if outside => (path, start, template) = (at + 1, at + 1, None),
                ':' if outside => (start, template) = (at + 1, None),
                _ => {}
            }
        }
        let ends_with_name = template.is_none_or(|(_, close)| close + 1 == name.len());
        if start > 0 && !name[..start].ends_with("::") || !ends_with_name {
            called
        } else if name[start..].starts_with(['{', '$']) && !name.ends_with(')') {
            Some(Self { lambdas, ..scope? })
        } else {
            named(path, start, template, name.len()).or(called)
        }
    }

    /// Each template argument.
    pub fn each_argument(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut depth = 0_usize;
        let separates = move |character| {
            match character {
                '<' | '(' => depth += 1,
                '>' | ')' => depth = depth.saturating_sub(1),
                _ => {}
            }
            character == ',' && depth == 0
        };
        self.arguments.unwrap_or_default().split(separates).map(str::trim)
    }
}

const NOT_SCOPES: [&str; 2] = ["operator", "const"];

fn word_at(text: &str) -> &str {
    &text[..text.find(|it| !is_word(it)).unwrap_or(text.len())]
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

pub(super) fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_numeric()) && text.chars().all(is_word)
}
