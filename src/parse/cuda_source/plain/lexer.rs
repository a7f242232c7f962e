//! C++ tokens, under the names that the grammar gives them.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::bytes::Regex;

use crate::parse::cuda_source::grammar;
use crate::parse::cuda_source::tokens::is_word_byte;

/// The grammar's words that its list of tokens does not spell out, by kind.
const WORDS: &[(&str, &str)] = &[
    (
        "primitive_type",
        "bool char int float double void size_t ssize_t ptrdiff_t intptr_t uintptr_t charptr_t nullptr_t \
         max_align_t int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t char8_t char16_t \
         char32_t char64_t",
    ),
    ("true", "true TRUE"),
    ("false", "false FALSE"),
    ("null", "NULL nullptr"),
    ("this", "this"),
    ("auto", "auto"),
    (OTHER, "__restrict __uptr __sptr"),
];
/// The kind of what no plain statement holds, and of the end.
pub const OTHER: &str = "";

#[derive(Clone, Copy)]
pub struct Token {
    /// A keyword or a symbol is its own kind.
    pub kind: &'static str,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone)]
pub struct Lexer<'a> {
    code: &'a [u8],
    pub at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(code: &'a [u8], at: usize) -> Self {
        Self { code, at }
    }

    pub fn next(&mut self) -> Token {
        let rest = self.code[self.at..].trim_ascii_start();
        let (kind, length) = match rest {
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(rest),
            [b'"', ..] => quoted(rest, "string_literal", b' '),
            [b'\'', b'_', ..] => quoted(rest, "char_literal", b'_'),
            [first, ..] if is_word_byte(*first) => word(rest),
            _ => symbol(rest).map_or((OTHER, 0), |symbol| (symbol, symbol.len())),
        };
        let start = self.code.len() - rest.len();
        self.at = start + length;
        Token { kind, start, end: self.at }
    }
}

fn word(rest: &[u8]) -> (&'static str, usize) {
    static KEYWORDS: LazyLock<HashMap<&[u8], &str>> = LazyLock::new(|| {
        let named = WORDS.iter().flat_map(|(kind, words)| words.split(' ').map(|word| (word, *kind)));
        let all = grammar::tokens().map(|token| (token, token)).chain(named);
        all.map(|(word, kind)| (word.as_bytes(), kind)).collect()
    });
    let word = &rest[..rest.iter().position(|&byte| !is_word_byte(byte)).unwrap_or(rest.len())];
    let kind = if word.is_ascii() { KEYWORDS.get(word).copied().unwrap_or("identifier") } else { OTHER };
    (kind, word.len())
}

/// What is left of a rarer spelling becomes a second token, which no statement has room for.
fn number(rest: &[u8]) -> (&'static str, usize) {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let real = r"((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)[fF]?";
        let whole = r"(0[xX][[:xdigit:]]+|[1-9]\d*|0)[uU]?(ll|LL|l|L)?";
        Regex::new(&format!("(?-u)^({real}|{whole})")).expect("the pattern is valid")
    });
    NUMBER.find(rest).map_or((OTHER, 0), |found| ("number_literal", found.end()))
}

/// Its contents have been replaced by `filler`.
fn quoted(rest: &[u8], kind: &'static str, filler: u8) -> (&'static str, usize) {
    let end = 1 + rest[1..].iter().take_while(|&&byte| byte == filler).count();
    if rest.get(end) == rest.first() { (kind, end + 1) } else { (OTHER, 0) }
}

fn symbol(rest: &[u8]) -> Option<&'static str> {
    // Longest first.
    let candidates: &[&str] = match rest.first()? {
        b'(' => &["("],
        b')' => &[")"],
        b'[' => &["["],
        b']' => &["]"],
        b'{' => &["{"],
        b'}' => &["}"],
        b',' => &[","],
        b';' => &[";"],
        b'?' => &["?"],
        b'~' => &["~"],
        b'.' => &["."],
        b':' => &["::", ":"],
        b'=' => &["==", "="],
        b'!' => &["!=", "!"],
        b'*' => &["*=", "*"],
        b'/' => &["/=", "/"],
        b'%' => &["%=", "%"],
        b'^' => &["^=", "^"],
        b'+' => &["++", "+=", "+"],
        b'-' => &["->", "--", "-=", "-"],
        b'&' => &["&&", "&=", "&"],
        b'|' => &["||", "|=", "|"],
        b'<' => &["<<<", "<<=", "<<", "<=", "<"],
        b'>' => &[">>>", ">>=", ">>", ">=", ">"],
        _ => &[],
    };
    candidates.iter().copied().find(|symbol| symbol.bytes().eq(rest.iter().copied().take(symbol.len())))
}
