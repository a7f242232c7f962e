//! A library that is a text linker script, such as `GROUP ( libc.so.6 libc_nonshared.a )`.

/// Such scripts are a few lines long.
const LARGEST: usize = 64 << 10;
const FIRST_COMMANDS: [&str; 6] = ["INPUT", "GROUP", "OUTPUT_FORMAT", "OUTPUT_ARCH", "SEARCH_DIR", "TARGET"];

/// The files and `-l` names that it stands for. `None` if it is no such script.
pub fn inputs(bytes: &[u8]) -> Option<Vec<String>> {
    if bytes.len() > LARGEST || bytes.starts_with(crate::parse::elf::MAGIC) {
        return None;
    }
    let text = without_comments(&crate::parse::text::decode(bytes));
    let words = words(&text);
    if !matches!(words[..], [first, "(", ..] if FIRST_COMMANDS.contains(&first)) {
        return None;
    }
    let (mut inputs, mut command, mut depth) = (Vec::new(), "", 0_usize);
    for word in words {
        match word {
            "(" => depth += 1,
            ")" => depth = depth.checked_sub(1)?,
            _ if depth == 0 => command = word,
            "AS_NEEDED" => {}
            _ if matches!(command, "INPUT" | "GROUP") => inputs.push(word.trim_matches('"').to_owned()),
            _ => {}
        }
    }
    (depth == 0 && !inputs.is_empty()).then_some(inputs)
}

fn without_comments(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, comment)) = text.split_once("/*") {
        kept.extend([before, " "]);
        text = comment.split_once("*/").map_or("", |(_, after)| after);
    }
    kept + text
}

fn words(mut text: &str) -> Vec<&str> {
    let is_gap = |character: char| character.is_whitespace() || matches!(character, ',' | ';');
    let mut words = Vec::new();
    loop {
        text = text.trim_start_matches(is_gap);
        let length = match text.chars().next() {
            None => return words,
            Some('(' | ')') => 1,
            Some('"') => text[1..].find('"').map_or(text.len(), |end| end + 2),
            Some(_) => text.find(|next| is_gap(next) || matches!(next, '(' | ')')).unwrap_or(text.len()),
        };
        let (word, rest) = text.split_at(length);
        words.push(word);
        text = rest;
    }
}
