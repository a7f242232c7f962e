//! Local variables, and the types in them and in casts.

use super::Reader;
use super::names::{self, after_path};
use crate::parse::cuda_source::tree::{Field, Id};

fn is_size(kind: &str) -> bool {
    matches!(kind, "signed" | "unsigned" | "long" | "short")
}

fn is_qualifier(kind: &str) -> bool {
    matches!(kind, "const" | "constexpr" | "volatile")
}

fn starts_only_a_type(kind: &str) -> bool {
    kind == "primitive_type" || is_size(kind) || is_qualifier(kind)
}

fn after_names(ahead: names::Kinds) -> Option<&'static str> {
    std::iter::from_fn(|| ahead.next()).find(|kind| !matches!(*kind, "identifier" | "::"))
}

impl Reader<'_> {
    /// The grammar takes `a * b;` for a declaration.
    pub(super) fn may_declare(&self) -> bool {
        match self.next.kind {
            "identifier" => after_path(&mut self.ahead().skip(1))
                .is_some_and(|next| matches!(next, "identifier" | "*" | "&" | "&&") || is_qualifier(next)),
            first => matches!(first, "static" | "auto") || starts_only_a_type(first),
        }
    }

    /// At a `(`: whether what it holds can only be the type of a cast.
    pub(super) fn is_at_cast(&self) -> bool {
        let mut ahead = self.ahead().skip(1);
        match ahead.next() {
            Some("identifier") => match after_path(&mut ahead) {
                Some("*") => ahead.find(|next| *next != "*") == Some(")"),
                Some(")") => matches!(ahead.next(), Some("identifier" | "number_literal")),
                _ => false,
            },
            first => first.is_some_and(starts_only_a_type),
        }
    }

    /// The grammar may take `A<b> c(d);` for `A < b > c(d);`, but not if `b` is plainly a type.
    fn may_be_comparison(&self) -> bool {
        let mut ahead = self.ahead();
        self.is_at("identifier")
            && after_names(&mut ahead) == Some("<")
            && !after_names(&mut ahead).is_some_and(starts_only_a_type)
    }

    pub(super) fn declaration(&mut self) -> Option<Id> {
        self.node("declaration", |reader, node| {
            if reader.is_at("static") {
                reader.child(node, None, |reader| Some(reader.leaf("storage_class_specifier")))?;
            }
            let is_doubtful = reader.may_be_comparison();
            reader.qualified_type(node)?;
            if is_doubtful && !matches!(reader.ahead().nth(1), Some("=" | ";" | "identifier")) {
                return None;
            }
            loop {
                reader.child(node, Field::Declarator, Self::variable)?;
                if reader.skip(",").is_none() {
                    reader.has_open_angle = false;
                    return reader.skip(";");
                }
            }
        })
    }

    pub(super) fn type_descriptor(&mut self) -> Option<Id> {
        self.node("type_descriptor", |reader, node| {
            reader.qualified_type(node)?;
            reader.stars(node)
        })
    }

    fn stars(&mut self, parent: Id) -> Option<()> {
        if !self.is_at("*") {
            return Some(());
        }
        self.child(parent, Field::Declarator, |reader| {
            reader.node_after_token("abstract_pointer_declarator", |reader, node| {
                reader.qualifiers(node);
                reader.stars(node)
            })
        })
    }

    fn qualifiers(&mut self, parent: Id) {
        while is_qualifier(self.next.kind) {
            let qualifier = self.leaf("type_qualifier");
            self.tree.adopt(parent, None, qualifier);
        }
    }

    pub(super) fn qualified_type(&mut self, parent: Id) -> Option<()> {
        self.qualifiers(parent);
        self.child(parent, Field::Type, |reader| match reader.next.kind {
            "primitive_type" => Some(reader.leaf("primitive_type")),
            "auto" => Some(reader.leaf("placeholder_type_specifier")),
            size if is_size(size) => reader.node("sized_type_specifier", |reader, _| {
                while is_size(reader.next.kind) {
                    reader.advance();
                }
                reader.skip("primitive_type");
                Some(())
            }),
            _ => reader.path(names::TYPE),
        })?;
        self.qualifiers(parent);
        Some(())
    }

    fn variable(&mut self) -> Option<Id> {
        let declarator = self.declarator()?;
        let value = match self.next.kind {
            "=" => self.skip("=").and_then(|()| self.initial_value())?,
            "{" => self.initial_value()?,
            // `Buffer b(n);` may declare a function, and `a * b(1);` may be a product.
            "(" if self.kind(declarator) != "identifier" => return None,
            "(" if self.is_at_names() => return self.misread_as_function(declarator),
            "(" => {
                self.arguments().filter(|list| self.tree.node(*list).children().any(Self::cannot_be_type))?
            }
            _ => return Some(declarator),
        };
        self.node_around((Field::Declarator, declarator), "init_declarator", |reader, node| {
            reader.child(node, Field::Value, |_| Some(value))
        })
    }

    /// `(a, b)`
    fn is_at_names(&self) -> bool {
        let mut ahead = self.ahead().skip(1);
        let mut after_each =
            std::iter::from_fn(|| ahead.next().filter(|kind| *kind == "identifier").and(ahead.next()));
        after_each.find(|kind| *kind != ",") == Some(")")
    }

    /// The grammar takes each name for the type of a parameter.
    fn misread_as_function(&mut self, name: Id) -> Option<Id> {
        self.node_around((Field::Declarator, name), "function_declarator", |reader, node| {
            reader.child(node, Field::Parameters, |reader| {
                reader.node("parameter_list", |reader, list| {
                    while reader.advance().kind != ")" {
                        reader.child(list, None, |reader| reader.name("parameter_declaration"))?;
                    }
                    Some(())
                })
            })
        })
    }

    pub(super) fn declarator(&mut self) -> Option<Id> {
        match self.next.kind {
            "*" => self.node_after_token("pointer_declarator", |reader, node| {
                reader.qualifiers(node);
                reader.child(node, Field::Declarator, Self::declarator)
            }),
            "&" => self.node_after_token("reference_declarator", |reader, node| {
                reader.child(node, None, |reader| reader.name("identifier"))
            }),
            _ => {
                let mut declarator = self.name("identifier")?;
                while self.is_at("[") {
                    let inner = (Field::Declarator, declarator);
                    declarator = self.node_around(inner, "array_declarator", |reader, node| {
                        reader.advance();
                        reader.until(node, None, "]")
                    })?;
                }
                Some(declarator)
            }
        }
    }

    pub(super) fn initial_value(&mut self) -> Option<Id> {
        if !self.is_at("{") {
            return self.expression();
        }
        self.node("initializer_list", |reader, node| reader.list(node, "}"))
    }
}
