//! Cuts scrubbed code into top-level declarations, and blanks device code and what only decorates.

use std::collections::HashMap;
use std::ops::Range;

use super::tokens::{Token, Tokens, contains};
use super::{device_code, macros, repairs};
use crate::facts::source::events::Unit;

const MOST_NESTING: usize = 1024;
/// Tokens with no comma, semicolon or brace among them. `(a)(a)(a)…` takes the parser quadratic time.
const LONGEST_RUN: usize = 1500;

#[derive(Clone, Copy, PartialEq)]
enum Bracket {
    Round,
    Class,
    Other,
}

struct Splitter<'a> {
    code: &'a [u8],
    tokens: Tokens<'a>,
    unit: &'a mut Unit,
    /// The file's macros, and whether each marks device code.
    macros: HashMap<Vec<u8>, bool>,
    has_managed_variables: bool,
    items: Vec<Range<usize>>,
    blanks: Vec<Range<usize>>,
    repairs: Vec<(usize, u8)>,
    open: Vec<Bracket>,
    item_start: Option<usize>,
    /// Where the declaration or statement began that is being read, at any depth.
    statement_start: Option<usize>,
    statement_has_brackets: bool,
    statement_is_class: bool,
    in_function: bool,
    run: usize,
    item_is_too_dense: bool,
    /// A device function does not start before this; it keeps look-ahead linear.
    looked_until: usize,
}

pub fn split(code: &mut [u8], unit: &mut Unit) -> Result<Vec<Range<usize>>, String> {
    let macros = unit.macros.iter().map(|found| (found.name.clone().into_bytes(), found.marks_device_code));
    let mut splitter = Splitter {
        code,
        tokens: Tokens::new(code),
        macros: macros.collect(),
        has_managed_variables: contains(code, "__managed__"),
        unit,
        items: Vec::new(),
        blanks: Vec::new(),
        repairs: Vec::new(),
        open: Vec::new(),
        item_start: None,
        statement_start: None,
        statement_has_brackets: false,
        statement_is_class: false,
        in_function: false,
        run: 0,
        item_is_too_dense: false,
        looked_until: 0,
    };
    let mut previous: &[u8] = b"";
    while let Some(token) = splitter.tokens.next() {
        if !splitter.drops(token, previous) {
            splitter.take(token, previous);
        }
        if splitter.open.len() > MOST_NESTING {
            return Err(format!("is nested deeper than the limit of {MOST_NESTING} brackets"));
        }
        previous = token.text;
    }
    splitter.end_item();
    let Splitter { items, blanks, repairs, .. } = splitter;
    for (at, byte) in repairs {
        code[at] = byte;
    }
    for range in blanks {
        code[range].fill(b' ');
    }
    Ok(items)
}

impl<'a> Splitter<'a> {
    fn take(&mut self, token: Token<'a>, previous: &[u8]) {
        self.item_start.get_or_insert(token.start);
        self.statement_start.get_or_insert(token.start);
        self.run = if matches!(token.text, b"," | b";" | b"{" | b"}") { 0 } else { self.run + 1 };
        self.item_is_too_dense |= self.run > LONGEST_RUN;
        match token.text {
            b"struct" | b"class" | b"union" => self.statement_is_class = true,
            b"(" => {
                self.statement_has_brackets = true;
                self.open.push(Bracket::Round);
            }
            b"[" => self.open.push(Bracket::Other),
            b")" | b"]" => drop(self.open.pop()),
            // Tables of data can be huge, and hold no code.
            b"{" if previous == b"=" && self.open.is_empty() => {
                let is_closed = self.tokens.close(b'{', b'}');
                self.blanks.extend(is_closed.then(|| token.end()..self.tokens.at - 1));
            }
            // The grammar lacks a default argument in braces.
            b"{" if previous == b"=" && self.open.last() == Some(&Bracket::Round) => {
                self.tokens.close(b'{', b'}');
                self.replace_by_number(token);
            }
            b"sizeof" if self.tokens.peek() == b"(" => {
                self.tokens.next();
                self.tokens.close(b'(', b')');
                self.replace_by_number(token);
            }
            b"*" => self.repairs.extend(repairs::for_star(self.code, token)),
            b"{" => {
                self.in_function |= self.open.is_empty() && self.statement_has_brackets;
                let is_class = self.statement_is_class && !self.statement_has_brackets;
                self.open.push(if is_class { Bracket::Class } else { Bracket::Other });
                self.end_statement();
            }
            b"}" => {
                self.open.pop();
                self.end_statement();
                if self.open.is_empty()
                    && self.in_function
                    && !matches!(self.tokens.peek(), b"," | b"{" | b"catch")
                {
                    self.end_item();
                }
            }
            b";" if self.open.is_empty() => self.end_item(),
            b";" => self.end_statement(),
            b":" if matches!(previous, b"public" | b"private" | b"protected") => self.end_statement(),
            _ => {}
        }
    }

    /// By one whose value is not tracked, from `first` to the last token that was read.
    fn replace_by_number(&mut self, first: Token) {
        if first.start + 2 <= self.tokens.at {
            self.repairs.extend([(first.start, b'.'), (first.start + 1, b'0')]);
            self.blanks.push(first.start + 2..self.tokens.at);
        }
    }

    fn end_statement(&mut self) {
        (self.statement_start, self.statement_has_brackets, self.statement_is_class) = (None, false, false);
    }

    fn end_item(&mut self) {
        let item = self.item_start.take().map(|start| start..self.tokens.at);
        match (item, std::mem::take(&mut self.item_is_too_dense)) {
            (Some(item), true) => super::give_up_on(self.code, item, self.unit),
            (item, _) => self.items.extend(item),
        }
        self.in_function = false;
        self.end_statement();
    }

    /// Whether the token, and perhaps what follows it, is left out.
    fn drops(&mut self, token: Token<'a>, previous: &[u8]) -> bool {
        if self.item_start.is_none()
            && (self.opens_or_closes_namespace(token) || self.skips_instantiation(token))
        {
            return true;
        }
        let declares = self.open.last().is_none_or(|open| *open == Bracket::Class);
        match token.text {
            b"__global__" | b"__device__" => self.drops_device_function(token, previous),
            b"__align__" | b"__builtin_align__" | b"alignas" | b"__attribute__" | b"__declspec"
            | b"_Pragma" => self.drops_with_arguments(token),
            b"__host__" | b"__forceinline__" | b"__noinline__" | b"__restrict__" | b"CUDART_CB" => {
                self.blank(token)
            }
            // Before a dependent name; the grammar lacks that in expressions and in `using`.
            b"typename" => {
                self.tokens.clone().nth(1).is_some_and(|after| matches!(after.text, b"::" | b"<"))
                    && self.blank(token)
            }
            _ if !token.is_name() => false,
            // A macro that stands for a piece of a string.
            _ if previous == b"\"" && matches!(self.tokens.peek(), b"\"" | b"," | b")") => self.blank(token),
            _ if !declares && previous != b"]" => {
                let starts_statement = self.statement_start.is_none();
                self.repairs.extend(repairs::for_name(self.code, token, previous, starts_statement));
                false
            }
            name => match self.macros.get(name).copied() {
                Some(true) => self.drops_device_function(token, previous) || self.blank(token),
                defined if token.looks_like_macro() && declares => self.drops_macro(token, defined.is_some()),
                _ => false,
            },
        }
    }

    /// Namespaces and `extern "C"` blocks are flattened.
    fn opens_or_closes_namespace(&mut self, token: Token<'a>) -> bool {
        if !matches!(token.text, b"namespace" | b"extern" | b"inline") {
            return matches!(token.text, b"}" | b";");
        }
        let mut ahead = self.tokens.clone();
        let may_be_inside = |next: &Token| match token.text {
            b"extern" => next.text == b"\"",
            _ => next.is_name() || next.text == b"::",
        };
        let opens = (token.text != b"inline" || ahead.peek() == b"namespace")
            && ahead
                .by_ref()
                .take(32)
                .find(|next| !may_be_inside(next))
                .is_some_and(|next| next.text == b"{");
        if opens {
            self.tokens = ahead;
        }
        opens
    }

    /// `template class Buffer<float>;` holds no code, and the grammar lacks it.
    fn skips_instantiation(&mut self, token: Token<'a>) -> bool {
        let skips = match token.text {
            b"template" => self.tokens.peek() != b"<",
            b"extern" => self.tokens.peek() == b"template",
            _ => false,
        };
        if skips && !self.tokens.any(|next| next.text == b";") {
            self.unit.first_error.get_or_insert(token.start);
        }
        skips
    }

    fn blank(&mut self, from: Token) -> bool {
        self.blanks.push(from.start..self.tokens.at);
        true
    }

    fn drops_with_arguments(&mut self, name: Token) -> bool {
        if self.tokens.peek() == b"(" {
            self.tokens.next();
            if !self.tokens.close(b'(', b')') {
                self.unit.first_error.get_or_insert(name.start);
            }
        }
        self.blank(name)
    }

    /// A macro where a declaration should be: it makes declarations of its own, or qualifies one.
    fn drops_macro(&mut self, name: Token<'a>, is_defined_here: bool) -> bool {
        let mut ahead = self.tokens.clone();
        let Some(next) = ahead.next() else { return self.blank(name) };
        if next.text == b"(" {
            if self.statement_start.is_some() || name.start < self.looked_until {
                return false;
            }
            let is_closed = ahead.close(b'(', b')');
            self.looked_until = ahead.at;
            return is_closed && !matches!(ahead.peek(), b"{" | b":") && self.drops_with_arguments(name);
        }
        if macros::names_a_namespace_edge(name.text) {
            return self.blank(name);
        }
        let Some(after) = ahead.next().filter(|_| next.is_name() || next.text == b"~") else { return false };
        // A type may be in capitals too, as in `BOOL ready()` and `BOOL const done`.
        let is_qualifier = if macros::names_a_qualifier(name.text) {
            !matches!(after.text, b";" | b"," | b"[" | b"{")
                && (after.text != b"=" || next.text == b"operator")
        } else {
            !matches!(next.text, b"operator" | b"const")
                && (after.is_name() || matches!(after.text, b"*" | b"&" | b"<"))
        };
        // A macro from another file may well stand for `__device__`.
        let is_host = is_defined_here || macros::names_an_export(name.text);
        is_qualifier && ((!is_host && self.drops_device_function(name, b"")) || self.blank(name))
    }

    fn drops_device_function(&mut self, qualifier: Token<'a>, previous: &[u8]) -> bool {
        if qualifier.start < self.looked_until {
            return false;
        }
        let in_statement =
            self.open.last().is_some_and(|open| *open != Bracket::Class) || self.statement_has_brackets;
        let is_lambda = matches!(previous, b"]" | b"__host__") && in_statement;
        let function = match device_code::read(self.tokens.clone(), is_lambda) {
            Ok(function) => function,
            Err(looked_until) => {
                self.looked_until = looked_until;
                return false;
            }
        };
        self.tokens.at = function.body.end;
        if is_lambda {
            self.blanks.push(qualifier.start..function.body.start);
            self.blanks.push(function.body.start + 1..function.body.end.max(function.body.start + 2) - 1);
            return true;
        }
        let start = self.statement_start.unwrap_or(qualifier.start);
        if qualifier.text == b"__global__" {
            self.unit.kernels.extend(function.as_kernel(self.code, self.has_managed_variables));
        } else if qualifier.text != b"__device__"
            || previous == b"__host__"
            || contains(&self.code[start..function.body.start], "__host__")
        {
            self.unit.obscured.extend(function.assigned_names(self.code));
        }
        self.blanks.push(start..function.body.end);
        if self.open.is_empty() {
            self.item_start = None;
        }
        self.end_statement();
        true
    }
}
