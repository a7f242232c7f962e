//! Names with qualifiers and template arguments, such as `std::vector<float>`.

use super::Reader;
use crate::parse::cuda_source::tree::{Field, Id};

/// Tokens. Look-ahead stops here, which keeps it linear.
const LONGEST_ARGUMENTS: usize = 64;

pub type Kinds<'k> = &'k mut dyn Iterator<Item = &'static str>;

/// The node kinds for one use of a name.
#[derive(Clone, Copy)]
pub struct Usage {
    bare: &'static str,
    with_arguments: &'static str,
}

pub const VALUE: Usage = Usage { bare: "identifier", with_arguments: "template_function" };
pub const TYPE: Usage = Usage { bare: "type_identifier", with_arguments: "template_type" };
pub const MEMBER: Usage = Usage { bare: "field_identifier", with_arguments: "template_method" };

/// Passes over `a::b<T>`, whose first name has been taken, and gives the token after it.
pub fn after_path(ahead: Kinds) -> Option<&'static str> {
    loop {
        match ahead.next()? {
            "::" => ahead.next().filter(|name| *name == "identifier")?,
            "<" => return after_arguments(ahead),
            other => return Some(other),
        };
    }
}

/// The same for template arguments, whose `<` has been taken. `None` if they cannot be plain ones.
fn after_arguments(ahead: Kinds) -> Option<&'static str> {
    let mut open = 1usize;
    for _ in 0..LONGEST_ARGUMENTS {
        match ahead.next()? {
            "<" => open += 1,
            closing @ (">" | ">>") => open = open.checked_sub(closing.len())?,
            ";" | "(" | ")" | "[" | "]" | "{" | "}" | "?" | "&&" | "||" => return None,
            _ => {}
        }
        if open == 0 {
            return ahead.next();
        }
    }
    None
}

impl Reader<'_> {
    pub(super) fn path(&mut self, usage: Usage) -> Option<Id> {
        self.is_at("identifier").then_some(())?;
        let first = self.advance();
        let range = first.start..first.end;
        if usage.bare != MEMBER.bare && self.skip("::").is_some() {
            let scope = self.tree.add("namespace_identifier", range);
            return self.node_around((Field::Scope, scope), "qualified_identifier", |reader, node| {
                reader.child(node, Field::Name, |reader| reader.path(usage))
            });
        }
        let name = self.tree.add(usage.bare, range);
        let is_called = || matches!(after_arguments(&mut self.ahead().skip(1)), Some("(" | "<<<"));
        if !(self.is_at("<") && (usage.bare == TYPE.bare || is_called())) {
            return Some(name);
        }
        // In `a < b<c>(d)` either `<` may open the arguments.
        (!self.has_open_angle).then_some(())?;
        self.node_around((Field::Name, name), usage.with_arguments, |reader, node| {
            reader.child(node, Field::Arguments, Self::template_arguments)
        })
    }

    fn template_arguments(&mut self) -> Option<Id> {
        self.node("template_argument_list", |reader, list| {
            let mut is_plainly_type = false;
            while reader.skip("<").or_else(|| reader.skip(",")).is_some() {
                is_plainly_type |= reader.is_at("primitive_type");
                reader.child(list, None, |reader| match reader.next.kind {
                    kind @ ("number_literal" | "true" | "false") => Some(reader.leaf(kind)),
                    _ => reader.type_descriptor(),
                })?;
                if !reader.is_at(",") {
                    break;
                }
            }
            // One half of `>>` closes the inner list, unless the grammar can take it for a shift.
            (reader.is_at(">") || (reader.is_at(">>") && is_plainly_type))
                .then(|| reader.resume_at(reader.next.start + 1))
        })
    }
}
