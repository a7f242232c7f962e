//! Reads plain statements, which are most of host code, many times faster than tree-sitter does.
//!
//! It builds the nodes that tree-sitter would, and takes only what has one reading. Lambdas,
//! `(a) * b` and every error are left to tree-sitter, so leaving something out costs only time.

mod declarations;
mod expressions;
mod lexer;
mod names;
mod statements;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::tokens::Tokens;
use super::tree::{Field, Id, Tree};
use lexer::{Lexer, Token};

/// Bounds the stack, and how often a token is read: a block that fails is tried again from inside.
const MOST_DEPTH: usize = 32;

/// Plain statements that follow each other in a block.
pub struct Run {
    pub range: Range<usize>,
    pub statements: Vec<Id>,
}

/// Blocks are guessed from the token before the brace. The caller checks that against the grammar.
pub fn runs(code: &[u8], tree: &mut Tree) -> Vec<Run> {
    let (mut runs, mut open_is_block) = (Vec::new(), Vec::new());
    let (mut tokens, mut previous) = (Tokens::new(code), &[][..]);
    while let Some(token) = tokens.next() {
        let mut may_start_statement = matches!(token.text, b"{" | b";");
        match token.text {
            b"{" => open_is_block.push(matches!(
                previous,
                b")" | b";"
                    | b"{"
                    | b"}"
                    | b":"
                    | b"else"
                    | b"do"
                    | b"try"
                    | b"const"
                    | b"noexcept"
                    | b"override"
            )),
            b"(" | b"[" => open_is_block.push(false),
            b")" | b"]" => drop(open_is_block.pop()),
            b"}" => may_start_statement = open_is_block.pop() == Some(true),
            _ => {}
        }
        if may_start_statement
            && open_is_block.last() == Some(&true)
            && let Some(run) = Reader::new(code, tokens.at, tree).run()
        {
            tokens.at = run.range.end;
            runs.push(run);
        }
        previous = token.text;
    }
    runs
}

/// Its methods give `None` for what is not plain.
struct Reader<'a> {
    lexer: Lexer<'a>,
    next: Token,
    /// Of the last token that was taken.
    end: usize,
    tree: &'a mut Tree,
    depth: usize,
    /// Of the last statement that is an expression.
    statement_start: usize,
    /// A `<` came earlier inside the same brackets, so a `>` may close a template's arguments.
    has_open_angle: bool,
}

impl<'a> Reader<'a> {
    fn new(code: &'a [u8], at: usize, tree: &'a mut Tree) -> Self {
        let mut lexer = Lexer::new(code, at);
        Self { next: lexer.next(), lexer, end: at, tree, depth: 0, statement_start: 0, has_open_angle: false }
    }

    fn run(mut self) -> Option<Run> {
        let mut run = Run { range: self.next.start..self.next.start, statements: Vec::new() };
        loop {
            let kept = self.tree.len();
            let Some(statement) = self.statement() else {
                self.tree.truncate(kept);
                return (!run.statements.is_empty()).then_some(run);
            };
            run.statements.push(statement);
            run.range.end = self.end;
        }
    }

    fn is_at(&self, kind: &str) -> bool {
        self.next.kind == kind
    }

    /// The kinds of the next token and of all after it.
    fn ahead(&self) -> impl Iterator<Item = &'static str> + use<'a> {
        let mut lexer = self.lexer.clone();
        [self.next.kind].into_iter().chain(std::iter::repeat_with(move || lexer.next().kind))
    }

    fn advance(&mut self) -> Token {
        self.end = self.next.end;
        std::mem::replace(&mut self.next, self.lexer.next())
    }

    /// Takes all before an offset.
    fn resume_at(&mut self, at: usize) {
        self.lexer.at = at;
        (self.end, self.next) = (at, self.lexer.next());
    }

    fn skip(&mut self, kind: &str) -> Option<()> {
        self.is_at(kind).then(|| _ = self.advance())
    }

    /// The next token as a node.
    fn leaf(&mut self, kind: &'static str) -> Id {
        let token = self.advance();
        self.tree.add(kind, token.start..token.end)
    }

    fn name(&mut self, kind: &'static str) -> Option<Id> {
        self.is_at("identifier").then(|| self.leaf(kind))
    }

    fn kind(&self, id: Id) -> &'static str {
        self.tree.node(id).kind()
    }

    /// A node for all that `read` takes.
    fn node(&mut self, kind: &'static str, read: impl FnOnce(&mut Self, Id) -> Option<()>) -> Option<Id> {
        self.node_from(self.next.start, kind, read)
    }

    /// The same, for one whose first token has been recognized and needs no node.
    fn node_after_token(&mut self, kind: &'static str, read: fn(&mut Self, Id) -> Option<()>) -> Option<Id> {
        self.node(kind, |reader, node| {
            reader.advance();
            read(reader, node)
        })
    }

    /// The same, for one whose first child has been read.
    fn node_around(
        &mut self,
        (field, first): (Field, Id),
        kind: &'static str,
        read: impl FnOnce(&mut Self, Id) -> Option<()>,
    ) -> Option<Id> {
        self.node_from(self.tree.node(first).range().start, kind, |reader, node| {
            reader.tree.adopt(node, Some(field), first);
            read(reader, node)
        })
    }

    fn node_from(
        &mut self,
        start: usize,
        kind: &'static str,
        read: impl FnOnce(&mut Self, Id) -> Option<()>,
    ) -> Option<Id> {
        let node = self.tree.add(kind, start..start);
        self.depth += 1;
        (self.depth <= MOST_DEPTH).then_some(())?;
        read(self, node)?;
        self.depth -= 1;
        self.tree.set_end(node, self.end);
        Some(node)
    }

    fn child(
        &mut self,
        parent: Id,
        field: impl Into<Option<Field>>,
        read: impl FnOnce(&mut Self) -> Option<Id>,
    ) -> Option<()> {
        let child = read(self)?;
        self.tree.adopt(parent, field.into(), child);
        Some(())
    }
}
