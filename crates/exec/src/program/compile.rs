//! Compiles a tree of output nodes to a [`Program`].
//!
//! The fields of a plan are public, so every invariant that evaluation relies on is checked here.

use std::collections::HashMap;
use std::fmt::Display;

use arrow_schema::{DataType, FieldRef};
use nestwright_schema_ops::plan::{
    Expr, FieldIndex, Function, Literal, Node, Reshape, SchemaIndex, Shape, UnboundParameterError,
    with_children,
};
use nestwright_schema_ops::quote_name;
use nestwright_schema_ops::value::source_text;

use super::operation::{
    ArrayIndex, CallOperation, ConstOperation, ListOperation, NullMask, Operation, OperationKind,
    Program, Scope, SlotCost, StructOperation,
};
use crate::constant::Constant;
use crate::error::CompileError;
use crate::function::resolve_function;
use crate::list::is_valid_map_entries;

impl Program {
    /// Compiles `stage`, or returns the first invariant that it violates.
    pub(crate) fn compile_stage(stage: &Reshape) -> Result<Self, CompileError> {
        if !are_fields_of(stage.output.fields(), &stage.columns) {
            return Err(CompileError::InvalidPlan(
                "the fields of the output schema differ from those of the column nodes".into(),
            ));
        }
        let mut compiler = ScopeCompiler::new(&stage.inputs, FieldIndex::ROW);
        let columns = compiler.compile_children(&stage.columns, FieldIndex::ROW)?;
        Ok(Self {
            inputs: stage.inputs.clone(),
            output: stage.output.clone(),
            scope: compiler.scope,
            columns,
        })
    }
}

/// Compiles the nodes of one [`Scope`].
struct ScopeCompiler<'a> {
    inputs: &'a SchemaIndex,
    /// The row, or the list whose elements are in scope.
    root: FieldIndex,
    scope: Scope,
    /// The sibling group of the children of `root` and of each struct in `scope.structs`.
    groups: HashMap<FieldIndex, u32>,
    /// The index in `scope.masks` for the arguments of [`Self::register_mask`].
    mask_indices: HashMap<(FieldIndex, FieldIndex), u32>,
    /// The greatest cost of the operations so far.
    cost: SlotCost,
}

impl<'a> ScopeCompiler<'a> {
    fn new(inputs: &'a SchemaIndex, root: FieldIndex) -> Self {
        Self {
            inputs,
            root,
            scope: Scope::default(),
            groups: HashMap::from([(root, 0)]),
            mask_indices: HashMap::new(),
            cost: SlotCost::Zero,
        }
    }

    /// Compiles `nodes`, the fields of a struct that is anchored at `parent_anchor`.
    fn compile_children(
        &mut self,
        nodes: &[Node],
        parent_anchor: FieldIndex,
    ) -> Result<Vec<Operation>, CompileError> {
        // The required elements of a fixed-size list may be null under a null list, and a new
        // struct around the elements does not have those nulls.
        let may_have_nulls = parent_anchor == self.root && parent_anchor != FieldIndex::ROW;
        let mut operations = Vec::with_capacity(nodes.len());
        for node in nodes {
            operations.push(self.compile_field(node, parent_anchor, may_have_nulls)?);
        }
        Ok(operations)
    }

    /// Compiles `node`, with a null check if its field is required but its values can be null.
    /// `may_have_nulls` means that they can, regardless of the input's declared nullability.
    fn compile_field(
        &mut self,
        node: &Node,
        parent_anchor: FieldIndex,
        may_have_nulls: bool,
    ) -> Result<Operation, CompileError> {
        let mut operation = self.compile_expr(node, parent_anchor)?;
        operation.checks_nulls = !node.field.is_nullable()
            && (may_have_nulls
                || is_always_null(node)
                || self
                    .inputs
                    .is_nullable_between(parent_anchor, node.anchor()));
        if operation.checks_nulls {
            self.cost = SlotCost::Value;
        }
        Ok(operation)
    }

    /// Compiles the expression of `node`, without a null check.
    fn compile_expr(
        &mut self,
        node: &Node,
        parent_anchor: FieldIndex,
    ) -> Result<Operation, CompileError> {
        let anchor = node.anchor();
        let reads_anchor = matches!(node.expr, Expr::Input(_) | Expr::List { .. });
        if !self.is_reachable(parent_anchor, anchor) || (reads_anchor && anchor == self.root) {
            return Err(build_node_error(
                node,
                "is anchored outside its parent, or inside a list that its parent is not in",
            ));
        }
        // `masked_field` is the innermost input field whose nulls the operation must add.
        let (kind, masked_field) = match &node.expr {
            Expr::Input(_) => (self.compile_input(node)?, self.inputs.parent(anchor)),
            Expr::Struct { .. } => (self.compile_struct(node, parent_anchor)?, anchor),
            Expr::List { item, .. } => (self.compile_list(node, item)?, anchor),
            Expr::Const { value, .. } => (self.compile_constant(node, value.as_ref())?, anchor),
            Expr::Call { function, argument } => {
                let kind = self.compile_call(node, function, argument, parent_anchor)?;
                (kind, parent_anchor)
            }
        };
        let mask_index = self.register_mask(parent_anchor, masked_field);
        if mask_index.is_some() && matches!(kind, OperationKind::Input(_)) {
            self.cost = self.cost.max(SlotCost::Bit);
        }
        Ok(Operation {
            kind,
            mask_index,
            checks_nulls: false,
            anchor,
        })
    }

    fn compile_input(&mut self, node: &Node) -> Result<OperationKind, CompileError> {
        let input_type = self.inputs.field(node.anchor()).data_type();
        if node.field.data_type() != input_type {
            return Err(build_type_error(node, input_type));
        }
        Ok(OperationKind::Input(self.register_array(node.anchor())))
    }

    fn compile_struct(
        &mut self,
        node: &Node,
        parent_anchor: FieldIndex,
    ) -> Result<OperationKind, CompileError> {
        let fields = match node.field.data_type() {
            DataType::Struct(fields) if are_fields_of(fields, node.children()) => fields.clone(),
            _ => return Err(build_type_error(node, "a struct of its child nodes")),
        };
        let inherits_nulls = node.anchor() == parent_anchor
            && parent_anchor != self.root
            && fields.iter().any(|field| !field.is_nullable());
        let children = self.compile_children(node.children(), node.anchor())?;
        Ok(OperationKind::Struct(Box::new(StructOperation {
            fields,
            children,
            inherits_nulls,
        })))
    }

    fn compile_list(&mut self, node: &Node, item: &Node) -> Result<OperationKind, CompileError> {
        let anchor = node.anchor();
        let input_type = self.inputs.field(anchor).data_type();
        if !matches!(self.inputs.shape(anchor), Shape::List(_)) {
            let reason = format!("is anchored at type {input_type}, expected a list or a map");
            return Err(build_node_error(node, reason));
        }
        let expected_type = with_children(input_type, [item.field.clone()]);
        if *node.field.data_type() != expected_type {
            return Err(build_type_error(node, expected_type));
        }
        if matches!(expected_type, DataType::Map(..)) && !is_valid_map_entries(&item.field) {
            let expected =
                "a map whose entries are a required struct of a required key and a value";
            return Err(build_type_error(node, expected));
        }
        let mut item_compiler = Self::new(self.inputs, anchor);
        let item_operation = item_compiler.compile_field(item, anchor, false)?;
        self.cost = self.cost.max(item_compiler.cost);
        Ok(OperationKind::List(Box::new(ListOperation {
            input: self.register_array(anchor),
            item_field: item.field.clone(),
            scope: item_compiler.scope,
            item: item_operation,
            item_cost: item_compiler.cost,
        })))
    }

    fn compile_constant(
        &mut self,
        node: &Node,
        literal: Option<&Literal>,
    ) -> Result<OperationKind, CompileError> {
        if let Some(Literal::Parameter(name)) = literal {
            let error = UnboundParameterError { name: name.clone() };
            return Err(CompileError::UnboundParameter(error));
        }
        let data_type = node.field.data_type();
        let constant = Constant::new(literal, data_type).ok_or_else(|| {
            let reason = format!("has a constant that is not a value of its type {data_type}");
            build_node_error(node, reason)
        })?;
        self.cost = SlotCost::Value;
        Ok(OperationKind::Const(Box::new(ConstOperation {
            constant,
            name: node.field.name().clone(),
        })))
    }

    fn compile_call(
        &mut self,
        node: &Node,
        function: &Function,
        argument: &Node,
        parent_anchor: FieldIndex,
    ) -> Result<OperationKind, CompileError> {
        if matches!(function, Function::Hash { .. }) && !cfg!(feature = "hash") {
            let reason = "is hashed, which requires the Cargo feature `hash`";
            return Err(build_node_error(node, reason));
        }
        let argument_type = argument.field.data_type();
        let argument_type = source_text::get_value_type(argument_type).unwrap_or(argument_type);
        let output_type = node.field.data_type();
        let Some(implementation) = resolve_function(function, argument_type, output_type) else {
            let reason = format!(
                "calls {function:?}, which is not defined from {argument_type} to {output_type}"
            );
            return Err(build_node_error(node, reason));
        };
        self.cost = SlotCost::Value;
        let mut argument = self.compile_expr(argument, parent_anchor)?;
        rename_constant(&mut argument, node.field.name());
        Ok(OperationKind::Call(Box::new(CallOperation {
            function: implementation,
            argument,
            output_field: node.field.clone(),
        })))
    }

    /// Returns whether the field `index` is `ancestor` or a descendant of it, with no list between
    /// them other than the root of the scope.
    fn is_reachable(&self, ancestor: FieldIndex, index: FieldIndex) -> bool {
        if index.index() >= self.inputs.field_count() {
            return false;
        }
        let mut parent = index;
        for field in self.inputs.iter_between(ancestor, index) {
            parent = self.inputs.parent(field);
            if parent != self.root && !matches!(self.inputs.shape(parent), Shape::Struct(_)) {
                return false;
            }
        }
        parent == ancestor
    }

    /// Returns the location of the array of the field `index`, after adding its ancestors to the
    /// scope.
    fn register_array(&mut self, index: FieldIndex) -> ArrayIndex {
        let parent = self.inputs.parent(index);
        let group = match self.groups.get(&parent) {
            Some(&group) => group,
            None => {
                let parent_array = self.register_array(parent);
                self.scope.structs.push(parent_array);
                let group = self.scope.structs.len() as u32;
                self.groups.insert(parent, group);
                group
            }
        };
        ArrayIndex {
            group,
            position: self.inputs.position(index) as u32,
        }
    }

    /// Returns the index of the mask with the nulls of the field `index` and of its ancestors below
    /// `ancestor`, or `None` if there are no such fields. Siblings share a mask.
    fn register_mask(&mut self, ancestor: FieldIndex, index: FieldIndex) -> Option<u32> {
        if index <= ancestor {
            return None;
        }
        if let Some(&mask_index) = self.mask_indices.get(&(ancestor, index)) {
            return Some(mask_index);
        }
        let mask = NullMask {
            parent_mask_index: self.register_mask(ancestor, self.inputs.parent(index)),
            array: self.register_array(index),
        };
        if mask.parent_mask_index.is_some() {
            self.cost = self.cost.max(SlotCost::Bit);
        }
        let mask_index = self.scope.masks.len() as u32;
        self.scope.masks.push(mask);
        self.mask_indices.insert((ancestor, index), mask_index);
        Some(mask_index)
    }
}

/// Gives `name` to the constant that `operation` is, or calls functions on.
fn rename_constant(operation: &mut Operation, name: &str) {
    match &mut operation.kind {
        OperationKind::Const(constant) => name.clone_into(&mut constant.name),
        OperationKind::Call(call) => rename_constant(&mut call.argument, name),
        _ => {}
    }
}

fn build_node_error(node: &Node, reason: impl Display) -> CompileError {
    CompileError::InvalidPlan(format!("node {} {reason}", quote_name(node.field.name())))
}

fn build_type_error(node: &Node, expected: impl Display) -> CompileError {
    let actual = node.field.data_type();
    build_node_error(node, format_args!("has type {actual}, expected {expected}"))
}

/// Returns whether `fields` are exactly the fields of `nodes`.
fn are_fields_of(fields: &[FieldRef], nodes: &[Node]) -> bool {
    fields.iter().eq(nodes.iter().map(|node| &node.field))
}

fn is_always_null(node: &Node) -> bool {
    match &node.expr {
        Expr::Const { value, .. } => value.is_none(),
        Expr::Call { argument, .. } => is_always_null(argument),
        Expr::Input(_) | Expr::Struct { .. } | Expr::List { .. } => false,
    }
}
