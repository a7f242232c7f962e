//! One declaration's syntax tree, with the node kinds and field names of tree-sitter-cuda.

use std::ops::Range;

macro_rules! fields {
    ($($field:ident = $name:literal,)+) => {
        /// What a node is to its parent. Only those that are read are listed.
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub enum Field { $($field),+ }

        impl Field {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$field),)+
                    _ => None,
                }
            }
        }
    };
}

fields! {
    Alternative = "alternative",
    Argument = "argument",
    Arguments = "arguments",
    Body = "body",
    Condition = "condition",
    Consequence = "consequence",
    Declarator = "declarator",
    DefaultValue = "default_value",
    Member = "field",
    Function = "function",
    Indices = "indices",
    Initializer = "initializer",
    Left = "left",
    Name = "name",
    Operator = "operator",
    Parameters = "parameters",
    Placement = "placement",
    Right = "right",
    Scope = "scope",
    Type = "type",
    Update = "update",
    Value = "value",
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Id(usize);

#[derive(Default)]
struct Entry {
    kind: &'static str,
    range: Range<usize>,
    field: Option<Field>,
    is_token: bool,
    has_error: bool,
    first_child: Option<Id>,
    last_child: Option<Id>,
    next_sibling: Option<Id>,
}

#[derive(Default)]
pub struct Tree(Vec<Entry>);

impl Tree {
    pub fn add(&mut self, kind: &'static str, range: Range<usize>) -> Id {
        self.0.push(Entry { kind, range, ..Entry::default() });
        Id(self.0.len() - 1)
    }

    /// An operator, a keyword or punctuation: what the grammar gives no name of its own.
    pub fn add_token(&mut self, kind: &'static str, range: Range<usize>) -> Id {
        let id = self.add(kind, range);
        self.0[id.0].is_token = true;
        id
    }

    pub fn adopt(&mut self, parent: Id, field: Option<Field>, child: Id) {
        self.0[child.0].field = field;
        match self.0[parent.0].last_child.replace(child) {
            Some(before) => self.0[before.0].next_sibling = Some(child),
            None => self.0[parent.0].first_child = Some(child),
        }
    }

    pub fn set_end(&mut self, id: Id, end: usize) {
        self.0[id.0].range.end = end;
    }

    /// False if it was marked before.
    pub fn mark_error(&mut self, id: Id) -> bool {
        !std::mem::replace(&mut self.0[id.0].has_error, true)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Drops the newest nodes, which no older one may have adopted.
    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    pub fn node(&self, id: Id) -> Node<'_> {
        Node { tree: self, entry: &self.0[id.0] }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'t> {
    tree: &'t Tree,
    entry: &'t Entry,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.entry, other.entry)
    }
}

impl<'t> Node<'t> {
    pub fn kind(self) -> &'static str {
        self.entry.kind
    }

    /// From the start of the declaration.
    pub fn range(self) -> Range<usize> {
        self.entry.range.clone()
    }

    pub fn role(self) -> Option<Field> {
        self.entry.field
    }

    /// Here, or anywhere inside.
    pub fn has_error(self) -> bool {
        self.entry.has_error
    }

    /// Text that the parser skipped.
    pub fn is_error(self) -> bool {
        self.kind() == "ERROR"
    }

    /// A token that the parser made up.
    pub fn is_missing(self) -> bool {
        self.has_error() && self.range().is_empty()
    }

    pub fn children_and_tokens(self) -> impl Iterator<Item = Self> {
        let at = move |id: Option<Id>| id.map(|id| self.tree.node(id));
        std::iter::successors(at(self.entry.first_child), move |node| at(node.entry.next_sibling))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.children_and_tokens().filter(|child| !child.entry.is_token)
    }

    pub fn child(self, position: usize) -> Option<Self> {
        self.children().nth(position)
    }

    pub fn field(self, field: Field) -> Option<Self> {
        self.children_and_tokens().find(|child| child.role() == Some(field))
    }
}
