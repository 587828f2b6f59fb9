//! `cpp_demangle` prints a pointer to `T::Elem` as `ns::Half*::Elem`, when `T` has a namespace.

const DECLARATORS: [&str; 5] = [" const", " volatile", " restrict", "*", "&"];

/// The name with each declarator that stands before a `::` moved to the end of its type.
pub fn put_in_place(name: &str) -> String {
    let mut right = String::with_capacity(name.len());
    // The declarators that wait for the end of a type, and how deep in brackets each type is.
    let (mut waiting, mut depth) = (Vec::<(usize, String)>::new(), 0_usize);
    for (at, character) in name.char_indices() {
        let rest = &name[at..];
        if rest.starts_with("::") {
            let stray = take_declarators(&mut right);
            waiting.extend((!stray.is_empty()).then_some((depth, stray)));
        } else if !(character.is_alphanumeric() || "_:<".contains(character)) {
            let own = waiting.iter().rposition(|(level, _)| *level < depth).map_or(0, |it| it + 1);
            right.extend(waiting.drain(own..).map(|(_, stray)| stray));
        }
        match character {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        right.push(character);
    }
    right.extend(waiting.into_iter().map(|(_, stray)| stray));
    right
}

/// Those of a function, as in `f() const::Local`, are where they belong.
fn take_declarators(text: &mut String) -> String {
    let mut before = text.as_str();
    while let Some(shorter) = DECLARATORS.iter().find_map(|it| before.strip_suffix(it)) {
        before = shorter;
    }
    match before.trim_end().ends_with(')') {
        true => String::new(),
        false => text.split_off(before.len()),
    }
}
