//! Finds the input leaves whose values do not reach the output of a plan.
//!
//! The analysis runs from the last stage to the first, with one flag for each *storage leaf*: a
//! field whose data type has no children, in depth-first order. An explode preserves that order,
//! and appends its index.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use arrow_schema::Field;
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{
    Expr, FieldIndex, Function, Literal, Node, Reshape, SchemaIndex, Shape, Stage, Transform,
};

/// Whether the argument of a hash counts as reaching the output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HashHandling {
    Use,
    Remove,
}

/// The values that the output of a plan is computed from.
pub(crate) struct InputUsage {
    /// The paths of the input leaves that are not among them, in schema order.
    pub(crate) removed_leaves: Vec<String>,
    /// The names of the parameters that are among them.
    pub(crate) parameters: HashSet<String>,
}

impl InputUsage {
    /// Analyzes `plan`. The time is linear in the size of the plan and of the result.
    pub(crate) fn new(plan: &Plan, hash_handling: HashHandling) -> Self {
        let mut parameters = HashSet::new();
        Self {
            removed_leaves: list_removed_leaves(plan, hash_handling, &mut parameters),
            parameters,
        }
    }
}

/// Returns the removed leaves of `plan`, and adds the parameters that it uses to `parameters`.
fn list_removed_leaves(
    plan: &Plan,
    hash_handling: HashHandling,
    parameters: &mut HashSet<String>,
) -> Vec<String> {
    let output_fields = plan.output().fields().iter();
    let output_leaf_count = output_fields.map(|field| count_leaves(field)).sum();
    let mut is_used = vec![true; output_leaf_count];
    let mut ranges = Vec::new();
    for stage in plan.stages().iter().rev() {
        match stage {
            Stage::Reshape(reshape) => {
                ranges = compute_leaf_ranges(&reshape.inputs);
                is_used = find_used_inputs(reshape, &ranges, &is_used, hash_handling, parameters);
            }
            Stage::Explode(explode) => {
                is_used.truncate(is_used.len() - usize::from(explode.has_index));
            }
            Stage::Transform(transform) => {
                let mut output_flags = std::mem::take(&mut is_used).into_iter();
                add_argument_flags(transform, FieldIndex::ROW, &mut output_flags, &mut is_used);
            }
        }
    }

    let inputs = plan.stages()[0].inputs();
    let mut paths = Vec::new();
    if is_used.contains(&false) {
        visit_leaves(inputs, FieldIndex::ROW, &mut |index| {
            if !is_used[ranges[index.index()].clone()].contains(&true) {
                paths.push(inputs.format_path(index));
            }
        });
    }
    paths
}

/// Returns the flags of the input of `stage`, given `is_output_used`, the flags of its output.
fn find_used_inputs(
    stage: &Reshape,
    ranges: &[Range<usize>],
    is_output_used: &[bool],
    hash_handling: HashHandling,
    parameters: &mut HashSet<String>,
) -> Vec<bool> {
    let inputs = &stage.inputs;
    let mut null_leaves = HashMap::new();
    visit_leaves(inputs, FieldIndex::ROW, &mut |index| {
        let field = inputs.field(index);
        if field.data_type().is_null() {
            null_leaves.insert((inputs.parent(index), field.name().as_str()), index);
        }
    });
    let mut usage = StageUsage {
        hash_handling,
        parameters,
        null_leaves,
        ranges,
        is_used: vec![false; ranges[FieldIndex::ROW.index()].len()],
    };
    let mut output_flags = is_output_used.iter().copied();
    for column in &stage.columns {
        usage.add_node(column, &mut output_flags);
    }
    usage.is_used
}

/// Appends the flags of the children of the input field `parent` of `stage` to `input_flags`, and
/// consumes the corresponding `output_flags`. A call reads all of its argument.
fn add_argument_flags(
    stage: &Transform,
    parent: FieldIndex,
    output_flags: &mut dyn Iterator<Item = bool>,
    input_flags: &mut Vec<bool>,
) {
    for index in stage.inputs.children(parent) {
        let get_leaf_count = || count_leaves(stage.inputs.field(index));
        if let Some(call) = stage.find_call(index) {
            let result_flags = output_flags.take(count_leaves(&call.result));
            let is_used = result_flags.filter(|&flag| flag).count() > 0;
            input_flags.extend(std::iter::repeat_n(is_used, get_leaf_count()));
        } else if stage.get_calls_within(index).is_empty() {
            input_flags.extend(output_flags.take(get_leaf_count()));
        } else {
            add_argument_flags(stage, index, output_flags, input_flags);
        }
    }
}

/// The storage leaves of a stage's input that reach the output of the plan.
struct StageUsage<'a> {
    hash_handling: HashHandling,
    parameters: &'a mut HashSet<String>,
    /// The fields of the null type, by parent and name.
    null_leaves: HashMap<(FieldIndex, &'a str), FieldIndex>,
    /// The storage leaves of each field.
    ranges: &'a [Range<usize>],
    is_used: Vec<bool>,
}

impl StageUsage<'_> {
    /// Marks the leaves that `node` reads. It consumes one of `output_flags` for each storage leaf
    /// of `node`.
    fn add_node(&mut self, node: &Node, output_flags: &mut dyn Iterator<Item = bool>) {
        if let Expr::Input(index) = node.expr {
            let range = self.ranges[index.index()].clone();
            for (is_used, flag) in self.is_used[range].iter_mut().zip(output_flags) {
                *is_used |= flag;
            }
            return;
        }
        if !node.children().is_empty() {
            for child in node.children() {
                self.add_node(child, output_flags);
            }
            return;
        }
        let flags = output_flags.take(count_leaves(&node.field));
        if flags.filter(|&flag| flag).count() == 0 {
            return;
        }
        if let Expr::Call { function, argument } = &node.expr {
            let is_hash = matches!(function, Function::Hash { .. });
            if !is_hash || self.hash_handling == HashHandling::Use {
                self.add_node(argument, &mut std::iter::repeat(true));
            }
        } else if let Expr::Const {
            value: Some(Literal::Parameter(name)),
            ..
        } = &node.expr
        {
            self.parameters.insert(name.clone());
        } else if let Some(index) = self
            .null_leaves
            .get(&(node.anchor(), node.field.name().as_str()))
        {
            // A cast of the null type is planned as a constant, which is anchored at the parent.
            self.is_used[self.ranges[index.index()].clone()].fill(true);
        }
    }
}

/// Returns the range of storage leaves of each field of `inputs`, by [`FieldIndex::index`].
fn compute_leaf_ranges(inputs: &SchemaIndex) -> Vec<Range<usize>> {
    let mut ranges = vec![0..0; inputs.field_count()];
    assign_leaf_range(inputs, FieldIndex::ROW, 0, &mut ranges);
    ranges
}

/// Sets the `ranges` of the field `index`, whose first storage leaf is `start`, and of its
/// descendants. Returns the end of the field's range.
fn assign_leaf_range(
    inputs: &SchemaIndex,
    index: FieldIndex,
    start: usize,
    ranges: &mut [Range<usize>],
) -> usize {
    let mut end = start;
    for child in inputs.children(index) {
        end = assign_leaf_range(inputs, child, end, ranges);
    }
    if end == start && index != FieldIndex::ROW {
        end += count_leaves(inputs.field(index));
    }
    ranges[index.index()] = start..end;
    end
}

/// Calls `visit` with each descendant of `parent` that has no children in `inputs`.
fn visit_leaves(inputs: &SchemaIndex, parent: FieldIndex, visit: &mut impl FnMut(FieldIndex)) {
    for child in inputs.children(parent) {
        if inputs.children(child).next().is_none() {
            visit(child);
        } else {
            visit_leaves(inputs, child, visit);
        }
    }
}

/// Returns the number of storage leaves of `field`. An empty struct counts as one.
fn count_leaves(field: &Field) -> usize {
    let children = Shape::from_data_type(field.data_type()).children();
    let leaf_count: usize = children.iter().map(|child| count_leaves(child)).sum();
    leaf_count.max(1)
}
