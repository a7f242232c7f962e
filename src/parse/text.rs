//! Text as people really save it.

use std::borrow::Cow;

use crate::facts::Version;

/// Decodes UTF-8, UTF-16 with or without a BOM, or Latin-1, and drops the BOM.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let Some(unit) = utf16_order(bytes) else {
        return utf8_or_latin1(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes));
    };
    let units = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]]));
    let characters = char::decode_utf16(units).map(|read| read.unwrap_or(char::REPLACEMENT_CHARACTER));
    characters.skip_while(|&character| character == '\u{feff}').collect()
}

/// As `decode`, with no copy of plain UTF-8.
pub fn decode_owned(bytes: Vec<u8>) -> String {
    match String::from_utf8(bytes) {
        Ok(mut text) if utf16_order(text.as_bytes()).is_none() => {
            text.drain(..text.strip_prefix('\u{feff}').map_or(0, |rest| text.len() - rest.len()));
            text
        }
        Ok(text) => decode(text.as_bytes()).into_owned(),
        Err(other) => decode(other.as_bytes()).into_owned(),
    }
}

/// How to read a pair of bytes, if the text that starts with `bytes` is UTF-16.
pub fn utf16_order(bytes: &[u8]) -> Option<fn([u8; 2]) -> u16> {
    match bytes {
        [0xff, 0xfe, ..] | [1..=127, 0, 1..=127, 0, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=127, 0, 1..=127, ..] => Some(u16::from_be_bytes),
        _ => None,
    }
}

/// Reads bytes that are not UTF-8 as Latin-1, and keeps the UTF-8 around them.
pub fn utf8_or_latin1(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|&byte| char::from(byte)));
    }
    Cow::Owned(text)
}

/// The text without terminal escape sequences.
pub fn without_colour(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') { anstream::adapter::strip_str(text).to_string().into() } else { text.into() }
}

/// The line, from 1, that holds a byte offset.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
}

/// The version that a text starts with: `5.10.16.3-microsoft` gives 5.10.16.
pub fn leading_version(text: &str) -> Option<Version> {
    let text = text.trim_start();
    let end = text.find(|character: char| !character.is_ascii_digit() && character != '.');
    text[..end.unwrap_or(text.len())].trim_end_matches('.').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let wide =
            |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<u8>>();
        let forms = [
            b"caf\xe9".to_vec(),
            "\u{feff}café".into(),
            wide("\u{feff}café", u16::to_le_bytes),
            wide("\u{feff}café", u16::to_be_bytes),
            wide("café", u16::to_le_bytes),
        ];
        for bytes in forms {
            assert_eq!(decode(&bytes), "café");
            assert_eq!(decode_owned(bytes), "café");
        }
    }
}
