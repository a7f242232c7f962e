//! Expressions, by precedence.

use super::{Reader, names};
use crate::parse::cuda_source::tree::{Field, Id, Node};

/// 0 for what is no binary operator.
fn strength(operator: &str) -> u8 {
    match operator {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | "<=" | ">" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => 0,
    }
}

impl Reader<'_> {
    pub(super) fn expression(&mut self) -> Option<Id> {
        let left = self.choice()?;
        if !matches!(self.next.kind, "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=") {
            return Some(left);
        }
        let is_place = matches!(
            self.kind(left),
            "identifier" | "field_expression" | "subscript_expression" | "pointer_expression"
        );
        self.node_around((Field::Left, is_place.then_some(left)?), "assignment_expression", |reader, node| {
            reader.operator(node);
            reader.child(node, Field::Right, Self::expression)
        })
    }

    fn operator(&mut self, parent: Id) {
        let token = self.advance();
        let operator = self.tree.add_token(token.kind, token.start..token.end);
        self.tree.adopt(parent, Some(Field::Operator), operator);
    }

    fn choice(&mut self) -> Option<Id> {
        let condition = self.binary(0)?;
        if self.skip("?").is_none() {
            return Some(condition);
        }
        self.node_around((Field::Condition, condition), "conditional_expression", |reader, node| {
            reader.child(node, Field::Consequence, Self::choice)?;
            reader.skip(":")?;
            reader.child(node, Field::Alternative, Self::choice)
        })
    }

    fn binary(&mut self, weakest: u8) -> Option<Id> {
        let mut left = self.unary()?;
        while let found = strength(self.next.kind)
            && found > weakest
        {
            if self.has_open_angle && self.next.kind.starts_with('>') {
                return None;
            }
            self.has_open_angle |= self.is_at("<");
            left = self.node_around((Field::Left, left), "binary_expression", |reader, node| {
                reader.operator(node);
                reader.child(node, Field::Right, |reader| reader.binary(found))
            })?;
        }
        Some(left)
    }

    fn unary(&mut self) -> Option<Id> {
        let kind = match self.next.kind {
            "-" | "+" if self.is_at_signed_number() => {
                return self.node_after_token("number_literal", |reader, _| reader.skip("number_literal"));
            }
            "(" if self.is_at_cast() => {
                return self.node_after_token("cast_expression", |reader, node| {
                    reader.child(node, Field::Type, Self::type_descriptor)?;
                    reader.skip(")")?;
                    reader.child(node, Field::Value, Self::unary)
                });
            }
            // The form with brackets has been replaced by a number.
            "sizeof" => {
                return self.node_after_token("sizeof_expression", |reader, node| {
                    reader.child(node, Field::Value, |reader| reader.name("identifier"))
                });
            }
            "*" | "&" => "pointer_expression",
            "!" | "~" | "-" | "+" => "unary_expression",
            "++" | "--" => "update_expression",
            _ => return self.postfix(),
        };
        self.node(kind, |reader, node| {
            reader.operator(node);
            // The grammar does not read `-a++` as C++ does.
            let is_plain =
                |reader: &Self, id| kind == "pointer_expression" || reader.kind(id) != "update_expression";
            reader.child(node, Field::Argument, |reader| reader.unary().filter(|id| is_plain(reader, *id)))
        })
    }

    fn is_at_signed_number(&self) -> bool {
        let after = self.lexer.clone().next();
        after.kind == "number_literal" && after.start == self.next.end
    }

    fn postfix(&mut self) -> Option<Id> {
        let mut value = match self.next.kind {
            "identifier" => self.path(names::VALUE)?,
            "this" => self.leaf("this"),
            "(" => self.bracketed()?,
            kind @ ("number_literal" | "char_literal" | "true" | "false" | "null") => {
                return Some(self.leaf(kind));
            }
            "string_literal" => return self.text(),
            _ => return None,
        };
        loop {
            value = match self.next.kind {
                "(" | "<<<" => self.node_around((Field::Function, value), "call_expression", Self::call),
                "[" => self.node_around((Field::Argument, value), "subscript_expression", |reader, node| {
                    reader.child(node, Field::Indices, |reader| {
                        reader.node("subscript_argument_list", |reader, list| reader.list(list, "]"))
                    })
                }),
                "." | "->" => {
                    self.node_around((Field::Argument, value), "field_expression", |reader, node| {
                        reader.operator(node);
                        reader.child(node, Field::Member, |reader| reader.path(names::MEMBER))
                    })
                }
                "++" | "--" => {
                    return self.node_around(
                        (Field::Argument, value),
                        "update_expression",
                        |reader, node| {
                            reader.operator(node);
                            Some(())
                        },
                    );
                }
                _ => return Some(value),
            }?;
        }
    }

    fn text(&mut self) -> Option<Id> {
        let is_joined = self.ahead().nth(1) == Some("string_literal");
        self.node(if is_joined { "concatenated_string" } else { "string_literal" }, |reader, _| {
            while reader.skip("string_literal").is_some() {}
            Some(())
        })
    }

    fn bracketed(&mut self) -> Option<Id> {
        let bracketed = self.node("parenthesized_expression", |reader, node| reader.list(node, ")"))?;
        let mut contents = self.tree.node(bracketed).children();
        let inner = contents.next().filter(|_| contents.next().is_none())?;
        let may_start_operand =
            matches!(self.next.kind, "(" | "[" | "*" | "&" | "&&" | "+" | "-" | "++" | "--");
        (!may_start_operand || Self::cannot_be_type(inner)).then_some(bracketed)
    }

    /// Nor a parameter. `a`, `a[1]`, `a(b)` and `a * b` all can.
    pub(super) fn cannot_be_type(expression: Node) -> bool {
        match expression.kind() {
            "binary_expression" => {
                let kind = |field| expression.field(field).map_or("", Node::kind);
                !matches!(kind(Field::Operator), "*" | "&" | "&&") || kind(Field::Right) == "number_literal"
            }
            "call_expression" => expression.field(Field::Function).is_some_and(Self::cannot_be_type),
            "number_literal"
            | "string_literal"
            | "field_expression"
            | "pointer_expression"
            | "cast_expression"
            | "conditional_expression" => true,
            _ => false,
        }
    }

    fn call(&mut self, node: Id) -> Option<()> {
        if self.is_at("<<<") {
            // To the grammar a launch binds more weakly than any operator before it.
            let starts_statement = self.statement_start == self.tree.node(node).range().start;
            self.child(starts_statement.then_some(node)?, None, |reader| {
                reader.node("kernel_call_syntax", |reader, list| reader.list(list, ">>>"))
            })?;
        }
        self.child(node, Field::Arguments, Self::arguments)
    }

    pub(super) fn arguments(&mut self) -> Option<Id> {
        self.is_at("(").then_some(())?;
        self.node("argument_list", |reader, list| reader.list(list, ")"))
    }

    /// From an opening bracket: expressions with commas between them, and the closing one.
    pub(super) fn list(&mut self, parent: Id, close: &str) -> Option<()> {
        let outer_angle = std::mem::take(&mut self.has_open_angle);
        self.advance();
        let mut goes_on = !self.is_at(close);
        while goes_on {
            self.child(parent, None, if close == "}" { Self::initial_value } else { Self::expression })?;
            goes_on = self.skip(",").is_some();
        }
        let may_close_template = self.has_open_angle && close == ">>>";
        self.has_open_angle = outer_angle;
        self.skip(close).filter(|()| !may_close_template)
    }
}
