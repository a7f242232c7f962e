//! Blocks, branches, loops and the statements that end in a semicolon.

use super::Reader;
use super::lexer::OTHER;
use crate::parse::cuda_source::tree::{Field, Id};

impl Reader<'_> {
    pub(super) fn statement(&mut self) -> Option<Id> {
        if self.may_declare() { self.declaration() } else { self.action() }
    }

    /// A statement that is no declaration, as the grammar wants after `if (…)`.
    fn action(&mut self) -> Option<Id> {
        match self.next.kind {
            "{" => self.after_keyword("compound_statement", |reader, block| {
                while reader.skip("}").is_none() {
                    reader.child(block, None, Self::statement)?;
                }
                Some(())
            }),
            "if" => self.after_keyword("if_statement", Self::branch),
            "for"
                if self.ahead().find(|kind| matches!(*kind, ":" | ";" | "=" | "?" | ")" | "{" | OTHER))
                    == Some(":") =>
            {
                self.after_keyword("for_range_loop", Self::range_loop)
            }
            "for" => self.after_keyword("for_statement", Self::counted_loop),
            "while" => self.after_keyword("while_statement", |reader, node| {
                reader.child(node, Field::Condition, Self::condition)?;
                reader.child(node, Field::Body, Self::action)
            }),
            "return" => self.after_keyword("return_statement", |reader, node| reader.until(node, None, ";")),
            "break" => self.after_keyword("break_statement", |reader, _| reader.skip(";")),
            "continue" => self.after_keyword("continue_statement", |reader, _| reader.skip(";")),
            // An empty statement would make a loop of the `while (…);` that ends a `do`.
            ";" => None,
            _ => {
                self.statement_start = self.next.start;
                let statement =
                    self.node("expression_statement", |reader, node| reader.until(node, None, ";"))?;
                // The grammar may take `a::b;` for a declaration of `::b`.
                (self.tree.node(statement).child(0)?.kind() != "qualified_identifier").then_some(statement)
            }
        }
    }

    fn after_keyword(&mut self, kind: &'static str, read: fn(&mut Self, Id) -> Option<()>) -> Option<Id> {
        self.node(kind, |reader, node| {
            reader.advance();
            read(reader, node)
        })
    }

    /// An expression, if there is one, and the token that ends it.
    pub(super) fn until(&mut self, parent: Id, field: Option<Field>, end: &str) -> Option<()> {
        if !self.is_at(end) {
            self.child(parent, field, Self::expression)?;
        }
        self.has_open_angle = false;
        self.skip(end)
    }

    fn condition(&mut self) -> Option<Id> {
        self.node("condition_clause", |reader, clause| {
            reader.skip("(").filter(|()| !reader.is_at(")"))?;
            reader.until(clause, Some(Field::Value), ")")
        })
    }

    fn branch(&mut self, node: Id) -> Option<()> {
        self.child(node, Field::Condition, Self::condition)?;
        self.child(node, Field::Consequence, Self::action)?;
        if self.is_at("else") {
            self.child(node, Field::Alternative, |reader| {
                reader.after_keyword("else_clause", |reader, clause| reader.child(clause, None, Self::action))
            })?;
        }
        Some(())
    }

    fn range_loop(&mut self, node: Id) -> Option<()> {
        self.skip("(")?;
        self.qualified_type(node)?;
        self.child(node, Field::Declarator, Self::declarator)?;
        self.skip(":").filter(|()| !self.is_at(")"))?;
        self.until(node, Some(Field::Right), ")")?;
        self.child(node, Field::Body, Self::action)
    }

    fn counted_loop(&mut self, node: Id) -> Option<()> {
        self.skip("(")?;
        if self.may_declare() {
            self.child(node, Field::Initializer, Self::declaration)?;
        } else {
            self.until(node, Some(Field::Initializer), ";")?;
        }
        self.until(node, Some(Field::Condition), ";")?;
        self.until(node, Some(Field::Update), ")")?;
        self.child(node, Field::Body, Self::action)
    }
}
