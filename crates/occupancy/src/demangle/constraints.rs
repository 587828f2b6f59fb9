//! `cpp_demangle` does not know C++20's type constraints, `Tk <concept>`, the declarations of type
//! parameters, or requires-expressions. None is needed to name a kernel.
//!
//! A concept cannot just be cut out: later parts of the symbol refer to earlier ones by number, and
//! its namespaces and arguments count. So each of those becomes `Tn <type>`, the declaration of a
//! non-type parameter, which counts the same and is not printed either.

/// A symbol without the declarations of its type parameters.
pub struct Rewritten {
    pub symbol: String,
    /// Where its first requires-clause begins.
    pub clause: Option<usize>,
}

pub fn rewrite(symbol: &str) -> Option<Rewritten> {
    let (mut rewritten, mut rest, mut clause) = (String::new(), symbol, None);
    while let Some(next) = token(rest) {
        if next == "Tk" {
            rest = rewrite_concept(&rest[next.len()..], &mut rewritten)?;
        } else if next == "Tt" {
            rest = &rest[rest.find('E')? + 1..];
        } else {
            clause = clause.or((next == "Q").then_some(rewritten.len()));
            let is_declaration = ["Ty", "TpTy", "TpTk"].iter().any(|it| rest.starts_with(it));
            rewritten += if is_declaration { "" } else { next };
            rest = &rest[next.len()..];
        }
    }
    Some(Rewritten { symbol: rewritten + rest, clause })
}

/// Writes what counts of the concept that `text` begins with, and returns what follows it.
fn rewrite_concept<'a>(text: &'a str, out: &mut String) -> Option<&'a str> {
    let (concept, after) = text.split_at(type_length(text)?);
    let mut rest = concept.strip_prefix('N').unwrap_or(concept);
    let mut names = Vec::new();
    while let Some(name) = token(rest).filter(|name| !["I", "E"].contains(name)) {
        names.push(name);
        rest = &rest[name.len()..];
    }
    // A concept's own name counts only if it has arguments.
    let arguments = rest.strip_prefix('I');
    names.truncate(names.len().checked_sub(arguments.is_none().into())?);
    match names[..] {
        [] | ["St"] => {}
        [name] => out.extend(["Tn", name]),
        _ => out.extend(["TnN", &names.concat(), "E"]),
    }
    let mut rest = arguments.unwrap_or_default();
    while !rest.is_empty() {
        let is_bracket = rest.starts_with(['J', 'E']);
        let argument = &rest[..if is_bracket { 1 } else { type_length(rest)? }];
        if !is_bracket && !argument.starts_with(['L', 'X']) {
            out.extend(["Tn", argument]);
        }
        rest = &rest[argument.len()..];
    }
    Some(after)
}

/// The length of the type, name or literal that `text` begins with.
fn type_length(text: &str) -> Option<usize> {
    let (mut length, mut depth) = (0, 0_usize);
    loop {
        let next = token(&text[length..])?;
        length += next.len();
        match next {
            "N" | "I" | "J" | "X" | "L" | "F" | "Dt" | "DT" => depth += 1,
            "E" => depth = depth.checked_sub(1)?,
            "P" | "R" | "O" | "K" | "V" | "r" | "St" | "Dp" => continue,
            _ => {}
        }
        if depth == 0 && !text[length..].starts_with('I') {
            return Some(length);
        }
    }
}

/// The first unit of a symbol that must stay whole, so that letters in a name are never taken for
/// codes. It knows only what is usual before the end of a kernel's template arguments.
fn token(text: &str) -> Option<&str> {
    let run = |start: usize, is_part: fn(&u8) -> bool| {
        start + text.as_bytes()[start..].iter().take_while(|byte| is_part(byte)).count()
    };
    let length = match text.as_bytes() {
        [b'0'..=b'9', ..] => {
            let digits = run(0, u8::is_ascii_digit);
            // The value of an enumerator has no name after it.
            let after = &text.as_bytes()[digits..];
            let is_number = matches!(after, [b'E', b'A'..=b'Z' | b'0'..=b'9', ..]);
            let named = text[..digits].parse::<usize>().ok().and_then(|it| it.checked_add(digits));
            named.filter(|&end| !is_number && end <= text.len()).unwrap_or(digits)
        }
        [b'L', b'a'..=b'z', ..] => text.find('E')? + 1,
        [b'S' | b'T', b'0'..=b'9' | b'A'..=b'Z' | b'_', ..] => text.find('_')? + 1,
        [b'D', b'F', b'0'..=b'9', ..] => run(2, u8::is_ascii_digit) + 1,
        [b'S' | b'T' | b'D', _, ..] => 2,
        _ => 1,
    };
    text.get(..length)
}
