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
            "{" => self.node_after_token("compound_statement", |reader, block| {
                while reader.skip("}").is_none() {
                    reader.child(block, None, Self::statement)?;
                }
                Some(())
            }),
            "if" => self.node_after_token("if_statement", Self::branch),
            "for" if self.is_at_range_loop() => self.node_after_token("for_range_loop", Self::range_loop),
            "for" => self.node_after_token("for_statement", Self::counted_loop),
            "while" => self.node_after_token("while_statement", |reader, node| {
                reader.child(node, Field::Condition, Self::condition)?;
                reader.child(node, Field::Body, Self::action)
            }),
            "return" => {
                self.node_after_token("return_statement", |reader, node| reader.until(node, None, ";"))
            }
            "break" => self.node_after_token("break_statement", |reader, _| reader.skip(";")),
            "continue" => self.node_after_token("continue_statement", |reader, _| reader.skip(";")),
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
                reader.node_after_token("else_clause", |reader, clause| {
                    reader.child(clause, None, Self::action)
                })
            })?;
        }
        Some(())
    }

    fn is_at_range_loop(&self) -> bool {
        self.ahead().find(|kind| matches!(*kind, ":" | ";" | "=" | "?" | ")" | "{" | OTHER)) == Some(":")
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
