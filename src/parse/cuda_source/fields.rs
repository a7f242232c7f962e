//! The grammar's fields by number. tree-sitter finds one by name with a linear search, each time.

use std::sync::LazyLock;

use tree_sitter::{Language, Node, TreeCursor};

macro_rules! fields {
    ($($field:ident = $name:literal,)+) => {
        #[derive(Clone, Copy)]
        pub enum Field { $($field),+ }
        const NAMES: &[&str] = &[$($name),+];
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

impl Field {
    fn number(self) -> u16 {
        static NUMBERS: LazyLock<Vec<u16>> = LazyLock::new(|| {
            let grammar = Language::from(tree_sitter_cuda::LANGUAGE);
            let number = |name| grammar.field_id_for_name(name).expect("the grammar has the field").get();
            NAMES.iter().map(number).collect()
        });
        NUMBERS[self as usize]
    }

    pub fn is_at(self, cursor: &TreeCursor) -> bool {
        cursor.field_id().is_some_and(|found| found.get() == self.number())
    }
}

pub trait Fields: Sized {
    fn field(self, field: Field) -> Option<Self>;
}

impl Fields for Node<'_> {
    fn field(self, field: Field) -> Option<Self> {
        self.child_by_field_id(field.number())
    }
}
