//! CUDA, C and C++ source: text in, the events of its host code out.
//!
//! `scrub` and `items` blank what is not host code and cut the rest into declarations, keeping every
//! offset. tree-sitter then parses one declaration at a time, which bounds its memory and keeps a
//! syntax error from spreading.

mod allows;
mod conditions;
mod declarations;
mod device_code;
mod expressions;
mod fields;
mod items;
mod macros;
mod repairs;
mod scrub;
mod statements;
mod syntax;
mod tokens;

use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;

use regex::bytes::Regex;
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use crate::facts::source::events::Unit;
use syntax::Source;

pub const MOST_BYTES: usize = 16 << 20;
/// A syntax tree takes about a hundred times the memory of its text.
const MOST_DECLARATION_BYTES: usize = 1 << 20;
/// Recovery from errors is slow, so a file gets only so much of it. In units of 100 parser steps.
const RECOVERY_BUDGET: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Uses {
    Nothing,
    /// It calls CUDA, or includes its headers.
    Api,
    /// It allocates device or managed memory.
    Allocator,
}

/// A quick look, which decides whether a file is worth parsing.
pub fn uses(bytes: &[u8]) -> Uses {
    static SIGNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let api = r"(?-u)\bcuda[A-Z]|\bcu(Mem|Launch|Stream|Ctx)|cuda(_runtime\w*)?\.h|__(global|managed)__";
        [api, "cudaMalloc|cuMemAlloc|__managed__"]
            .map(|signs| Regex::new(signs).expect("the pattern is valid"))
    });
    match &*SIGNS {
        [api, _] if !api.is_match(bytes) => Uses::Nothing,
        [_, allocator] if allocator.is_match(bytes) => Uses::Allocator,
        _ => Uses::Api,
    }
}

/// The names in its `#include` lines, whichever branch they are in.
pub fn included_names(bytes: &[u8]) -> Vec<String> {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)#[ \t]*include[ \t]*["<]([^">\n]{1,256})[">]"#).expect("the pattern is valid")
    });
    INCLUDE.captures_iter(bytes).map(|found| String::from_utf8_lossy(&found[1]).replace('\\', "/")).collect()
}

/// An error names a limit that the text is beyond. A syntax error is only noted in the unit.
pub fn lower(text: &str) -> Result<Unit, String> {
    if memchr::memchr(0, text.as_bytes()).is_some() {
        return Err("is not source text: it holds NUL bytes".into());
    }
    let mut unit = Unit::default();
    let (mut code, directives) = scrub::scrub(text, &mut unit);
    let items = items::split(&mut code, &mut unit)?;
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).map_err(|cause| cause.to_string())?;
    let mut budget = RECOVERY_BUDGET;
    for item in items {
        if item.len() > MOST_DECLARATION_BYTES {
            let most = MOST_DECLARATION_BYTES >> 20;
            return Err(format!("has a declaration that is larger than the limit of {most} MiB"));
        }
        if budget == 0 {
            return Err("has too many syntax errors to be read as CUDA or C++".into());
        }
        let source = Source { code: &code[item.clone()], offset: item.start, directives: &directives };
        match parse(&mut parser, source.code, &mut budget) {
            Some(tree) => declarations::lower(source, tree.root_node(), &mut unit),
            None => give_up_on(&code, item, &mut unit),
        }
    }
    Ok(unit)
}

fn parse(parser: &mut Parser, code: &[u8], budget: &mut usize) -> Option<Tree> {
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

fn give_up_on(code: &[u8], item: Range<usize>, unit: &mut Unit) {
    unit.first_error.get_or_insert(item.start);
    unit.obscured.extend(tokens::names(&code[item]));
}
