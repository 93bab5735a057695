//! The mutable tree of output fields that steps edit.
//!
//! The tree is fully expanded, so a step treats input fields and fields built by earlier steps
//! alike. [`FieldBuilder::into_node`] converts it to the nodes of a plan.

mod lowering;
mod navigation;

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, SchemaRef};

pub(crate) use navigation::IndexPath;

use crate::error::{Diagnostic, ErrorKind};
use crate::limits::{LimitChecker, build_depth_error, check_limits};
use crate::plan::{FieldIndex, Function, Literal, SchemaIndex};
use crate::text::{FIELD_ID_KEY, format_type};
use crate::types::{MAX_DEPTH, Shape};

/// The index of the key among the children of [`FieldKind::MapEntries`].
pub(crate) const MAP_KEY_INDEX: usize = 0;
/// The index of the value among the children of [`FieldKind::MapEntries`].
pub(crate) const MAP_VALUE_INDEX: usize = 1;
/// The path segments of a map's key and value, whatever their Arrow field names are.
pub(crate) const MAP_ENTRY_NAMES: [&str; 2] = ["key", "value"];

/// The structure of a [`FieldBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldKind {
    /// No children. The data type may still be nested, as for a union or an extension type.
    Leaf,
    /// One child for each field.
    Struct,
    /// One child, the element.
    List,
    /// One child, the entries.
    Map,
    /// Two children, the key and the value.
    MapEntries,
}

/// The source of a field's validity and, for a leaf, of its values.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// This input field. A struct that a step created has the origin of its parent.
    Input(FieldIndex),
    /// The field and all its descendants are always null.
    Null,
    /// `value` wherever the input field `anchor` is not null.
    Const { value: Literal, anchor: FieldIndex },
    /// `function` applied to each value of `argument`.
    Call {
        function: Function,
        argument: Box<FieldBuilder>,
    },
}

/// An output field and its descendants. The root is a struct of the top-level columns.
#[derive(Clone, Debug)]
pub(crate) struct FieldBuilder {
    /// Unless `kind` is a leaf, only the outermost layer of the data type is valid, and `children`
    /// replaces the fields inside it.
    pub(crate) field: FieldRef,
    pub(crate) kind: FieldKind,
    pub(crate) origin: Origin,
    pub(crate) children: Vec<FieldBuilder>,
}

impl FieldBuilder {
    /// Returns the unchanged input field `index` of `inputs`.
    pub(crate) fn from_input(inputs: &SchemaIndex, index: FieldIndex) -> Self {
        let children = inputs
            .children(index)
            .map(|child| Self::from_input(inputs, child));
        Self::new(
            inputs.field(index).clone(),
            inputs.shape(index),
            Origin::Input(index),
            children,
        )
    }

    /// Returns the root of a step's target `schema`, or an error if `schema` exceeds a limit.
    ///
    /// The origins refer to `schema`, not to the input of the plan.
    pub(crate) fn from_target_schema(schema: &SchemaRef) -> Result<Self, Diagnostic> {
        check_limits(schema.fields())?;
        let index = SchemaIndex::new(schema.clone());
        Ok(Self::from_input(&index, FieldIndex::ROW))
    }

    /// Returns a builder for `field` that is always null.
    pub(crate) fn new_null(field: FieldRef) -> Self {
        let shape = Shape::from_field(&field);
        let children = shape.children().iter().cloned().map(Self::new_null);
        Self::new(field.clone(), shape, Origin::Null, children)
    }

    /// Returns a non-nullable struct of `children`, for a parent struct with `parent_origin`.
    pub(crate) fn new_struct(name: &str, parent_origin: &Origin, children: Vec<Self>) -> Self {
        Self {
            field: Arc::new(Field::new_struct(name, Fields::empty(), false)),
            kind: FieldKind::Struct,
            origin: parent_origin.clone(),
            children,
        }
    }

    /// Derives the kind from `shape`. A map whose entries are not a struct of two fields is a leaf.
    fn new(
        field: FieldRef,
        shape: Shape<'_>,
        origin: Origin,
        children: impl Iterator<Item = Self>,
    ) -> Self {
        let mut children: Vec<_> = match shape {
            Shape::Leaf => Vec::new(),
            Shape::Struct(_) | Shape::List(_) => children.collect(),
        };
        let kind = match (shape, field.data_type(), &mut children[..]) {
            (Shape::Struct(_), ..) => FieldKind::Struct,
            (_, DataType::Map(..), [entries])
                if entries.kind == FieldKind::Struct && entries.children.len() == 2 =>
            {
                entries.kind = FieldKind::MapEntries;
                FieldKind::Map
            }
            (Shape::Leaf, ..) | (_, DataType::Map(..), _) => {
                children.clear();
                FieldKind::Leaf
            }
            (Shape::List(_), ..) => FieldKind::List,
        };
        Self {
            field,
            kind,
            origin,
            children,
        }
    }

    /// Returns a copy of this nested field with `children` instead of its own.
    pub(crate) fn with_children(&self, children: Vec<Self>) -> Self {
        Self {
            field: self.field.clone(),
            kind: self.kind,
            origin: self.origin.clone(),
            children,
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.field.name()
    }

    /// Returns the Arrow field for modification, after cloning it if it is shared.
    pub(crate) fn field_mut(&mut self) -> &mut Field {
        Arc::make_mut(&mut self.field)
    }

    /// Sets the name, and returns whether it changed.
    pub(crate) fn set_name(&mut self, name: &str) -> bool {
        let is_changed = self.name() != name;
        if is_changed {
            self.field_mut().set_name(name);
        }
        is_changed
    }

    pub(crate) fn set_nullable(&mut self, nullable: bool) {
        if self.field.is_nullable() != nullable {
            self.field_mut().set_nullable(nullable);
        }
    }

    /// Returns the Parquet field id, if there is one.
    pub(crate) fn field_id(&self) -> Option<i32> {
        get_field_id(&self.field)
    }

    pub(crate) fn set_field_id(&mut self, field_id: i32) {
        let metadata = self.field_mut().metadata_mut();
        metadata.insert(FIELD_ID_KEY, field_id.to_string());
    }

    pub(crate) fn clear_field_id(&mut self) {
        if self.field.metadata().contains_key(FIELD_ID_KEY) {
            self.field_mut().metadata_mut().remove(FIELD_ID_KEY);
        }
    }

    /// Returns the input field whose validity this field has, or `None` if it is always null.
    pub(crate) fn get_anchor(&self) -> Option<FieldIndex> {
        match &self.origin {
            Origin::Input(anchor) | Origin::Const { anchor, .. } => Some(*anchor),
            Origin::Null => None,
            Origin::Call { argument, .. } => argument.get_anchor(),
        }
    }

    /// Replaces the values of this field with the results of `function` on them.
    ///
    /// The caller then sets the result type through [`Self::field_mut`]. A field that is always
    /// null stays so. `path` identifies the field in the error for more than [`MAX_DEPTH`] nested
    /// calls, a limit that bounds recursion in the back ends.
    pub(crate) fn apply_function(
        &mut self,
        function: Function,
        path: &str,
    ) -> Result<(), Diagnostic> {
        let mut call_count = 1;
        let mut origin = &self.origin;
        while let Origin::Call { argument, .. } = origin {
            call_count += 1;
            origin = &argument.origin;
        }
        if call_count > MAX_DEPTH {
            let problem = format!("is converted more than {MAX_DEPTH} times");
            return Err(Diagnostic::for_field(ErrorKind::Limit, path, problem));
        }
        if self.get_anchor().is_some() {
            let argument = Box::new(self.clone());
            self.origin = Origin::Call { function, argument };
        }
        // Steps cannot edit the inside of a function's result.
        self.kind = FieldKind::Leaf;
        self.children.clear();
        Ok(())
    }

    /// Calls `visit` on this field and each descendant, in pre-order.
    pub(crate) fn visit_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        for child in &mut self.children {
            child.visit_mut(visit);
        }
    }

    /// Returns a short name of the type, for messages.
    pub(crate) fn describe_type(&self) -> String {
        match (self.kind, self.field.extension_type_name()) {
            (FieldKind::Leaf, Some(extension_name)) => extension_name.into(),
            (FieldKind::Leaf, None) => format_type(self.field.data_type()),
            (FieldKind::Struct | FieldKind::MapEntries, _) => "struct".into(),
            (FieldKind::List, _) => "array".into(),
            (FieldKind::Map, _) => "map".into(),
        }
    }

    /// Adds the leaves of this field, which is nested inside `depth` levels, to `checker`.
    pub(crate) fn check_limits(
        &self,
        checker: &mut LimitChecker,
        depth: usize,
    ) -> Result<(), Diagnostic> {
        if depth > MAX_DEPTH {
            return Err(build_depth_error());
        }
        if self.kind == FieldKind::Leaf {
            return checker.add_type(self.field.data_type(), depth);
        }
        if self.children.is_empty() {
            // An empty struct counts as one leaf.
            return checker.add_type(&DataType::Null, depth);
        }
        let child_depth = depth + usize::from(self.kind != FieldKind::Map);
        for child in &self.children {
            child.check_limits(checker, child_depth)?;
        }
        Ok(())
    }
}

/// Returns the Parquet field id of `field`. Writers use a negative id to mean none.
pub(crate) fn get_field_id(field: &Field) -> Option<i32> {
    let field_id = field.metadata().get(FIELD_ID_KEY)?.parse().ok()?;
    (field_id >= 0).then_some(field_id)
}
