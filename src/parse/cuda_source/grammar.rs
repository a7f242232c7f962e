//! Runs tree-sitter-cuda on one declaration, within limits, and copies its tree.
//!
//! tree-sitter's time grows with every byte that it sees, so it is first shown an outline: no wide
//! spaces, and a semicolon for each run of statements that `plain` has read. If one of those turns
//! out not to be in a block, it gets the declaration as it is. Sound code gives the same tree either way.

use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;

use tree_sitter::{Language, ParseOptions, ParseState, Parser};

use super::plain::{self, Run};
use super::tree::{Field, Id, Tree};

/// Recovery from errors is slow, so a file gets only so much of it. In units of 100 parser steps.
const RECOVERY_BUDGET: usize = 2000;

static LANGUAGE: LazyLock<Language> = LazyLock::new(|| tree_sitter_cuda::LANGUAGE.into());
/// By number, since tree-sitter measures and checks a name each time that it is asked.
static KINDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    (0..)
        .take(LANGUAGE.node_kind_count())
        .map(|id| LANGUAGE.node_kind_for_id(id).unwrap_or_default())
        .collect()
});
static FIELDS: LazyLock<Vec<Option<Field>>> = LazyLock::new(|| {
    (0..).take(LANGUAGE.field_count() + 1).map(|id| Field::named(LANGUAGE.field_name_for_id(id)?)).collect()
});

/// The text of each token that has no name of its own, keywords among them.
pub fn tokens() -> impl Iterator<Item = &'static str> {
    let is_token = |id| LANGUAGE.node_kind_is_visible(id) && !LANGUAGE.node_kind_is_named(id);
    (0..).zip(KINDS.iter()).filter(move |(id, _)| is_token(*id)).map(|(_, kind)| *kind)
}

/// For one file.
pub struct Grammar {
    parser: Parser,
    budget: usize,
    pub tree: Tree,
}

impl Grammar {
    pub fn new() -> Result<Self, String> {
        let mut parser = Parser::new();
        parser.set_language(&LANGUAGE).map_err(|cause| cause.to_string())?;
        Ok(Self { parser, budget: RECOVERY_BUDGET, tree: Tree::default() })
    }

    pub fn is_exhausted(&self) -> bool {
        self.budget == 0
    }

    /// The root, in `self.tree`.
    pub fn parse(&mut self, code: &[u8]) -> Option<Id> {
        self.tree.truncate(0);
        let runs = plain::runs(code, &mut self.tree);
        let outline = Outline::of(code, &runs);
        let parsed = run(&mut self.parser, &outline.text, &mut self.budget)?;
        copy(&parsed, &mut self.tree, |shown| outline.place(shown), &runs).or_else(|| self.parse_whole(code))
    }

    pub fn parse_whole(&mut self, code: &[u8]) -> Option<Id> {
        self.tree.truncate(0);
        let parsed = run(&mut self.parser, code, &mut self.budget)?;
        copy(&parsed, &mut self.tree, |range| range, &[])
    }
}

struct Outline {
    text: Vec<u8>,
    /// What each byte stands for in the declaration.
    places: Vec<Range<usize>>,
}

impl Outline {
    fn of(code: &[u8], runs: &[Run]) -> Self {
        let (mut outline, mut at) = (Self { text: Vec::new(), places: Vec::new() }, 0);
        for run in runs {
            outline.show(code, at..run.range.start);
            outline.text.push(b';');
            outline.places.push(run.range.clone());
            at = run.range.end;
        }
        outline.show(code, at..code.len());
        outline
    }

    fn show(&mut self, code: &[u8], range: Range<usize>) {
        for at in range {
            if code[at] != b' ' || !self.text.last().is_some_and(u8::is_ascii_whitespace) {
                self.text.push(code[at]);
                self.places.push(at..at + 1);
            }
        }
    }

    fn place(&self, shown: Range<usize>) -> Range<usize> {
        let end = shown.end.checked_sub(1).map_or(0, |last| self.places[last].end);
        (if shown.is_empty() { end } else { self.places[shown.start].start })..end
    }
}

fn run(parser: &mut Parser, code: &[u8], budget: &mut usize) -> Option<tree_sitter::Tree> {
    // Ambiguous syntax can take more than linear time with no error at all.
    let mut steps_left = 100 + code.len() / 10;
    let mut watch = |state: &ParseState| {
        *budget = budget.saturating_sub(state.has_error().into());
        steps_left = steps_left.saturating_sub(1);
        if *budget == 0 || steps_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut watch);
    let tree =
        parser.parse_with_options(&mut |at, _| code.get(at..).unwrap_or_default(), None, Some(options));
    parser.reset();
    *budget = budget.saturating_sub(tree.as_ref().is_none_or(|tree| tree.root_node().has_error()).into());
    tree
}

/// Puts each run in the place of its semicolon. `None` if sound code has one of those outside a block.
fn copy(
    parsed: &tree_sitter::Tree,
    tree: &mut Tree,
    place: impl Fn(Range<usize>) -> Range<usize>,
    runs: &[Run],
) -> Option<Id> {
    let (mut cursor, mut parents, mut runs) = (parsed.walk(), Vec::<Id>::new(), runs.iter().peekable());
    let mut next = Some(add(tree, cursor.node(), place(cursor.node().byte_range())));
    let root = next?;
    loop {
        match next {
            Some(parent) if cursor.goto_first_child() => parents.push(parent),
            _ => {
                while !cursor.goto_next_sibling() {
                    if parents.pop().is_none() {
                        return Some(root).filter(|_| runs.peek().is_none());
                    }
                    cursor.goto_parent();
                }
            }
        }
        let (node, parent) = (cursor.node(), *parents.last()?);
        let range = place(node.byte_range());
        let is_in_block = || matches!(tree.node(parent).kind(), "compound_statement" | "case_statement");
        let is_statement = || kind(node) == "expression_statement" && is_in_block();
        next = match runs.next_if(|run| run.range == range && (is_statement() || node.child_count() == 0)) {
            Some(run) if is_statement() => {
                run.statements.iter().for_each(|statement| tree.adopt(parent, None, *statement));
                None
            }
            // Recovery from an error may put it anywhere, and it then counts as skipped.
            Some(_) if parsed.root_node().has_error() => {
                let skipped = tree.add("ERROR", range);
                tree.adopt(parent, None, skipped);
                parents.iter().chain([&skipped]).rev().all(|id| tree.mark_error(*id));
                None
            }
            Some(_) => return None,
            None => {
                let id = add(tree, node, range);
                tree.adopt(parent, cursor.field_id().and_then(|field| FIELDS[usize::from(field.get())]), id);
                Some(id)
            }
        };
    }
}

fn kind(node: tree_sitter::Node) -> &'static str {
    KINDS.get(usize::from(node.kind_id())).copied().unwrap_or("ERROR")
}

fn add(tree: &mut Tree, node: tree_sitter::Node, range: Range<usize>) -> Id {
    let id = if node.is_named() { tree.add(kind(node), range) } else { tree.add_token(kind(node), range) };
    if node.has_error() {
        tree.mark_error(id);
    }
    id
}
