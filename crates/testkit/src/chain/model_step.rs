//! A step in two independent forms: a recipe for the planner, and an edit for the model.

use nestwright_schema_ops::Recipe;

use super::field_info::format_path;
use crate::cell::Cell;
use crate::model::FieldPath;

pub(crate) struct ModelStep {
    /// A recipe of this step, and of the steps that prepare its input.
    pub(super) recipe: Recipe,
    /// Whether the step may add a field that is always null.
    pub(super) may_add_null_fields: bool,
    /// Only the last edit can change the number of rows.
    edits: Vec<Edit>,
}

enum Edit {
    /// Transforms each row to one row.
    Row(Box<dyn Fn(&mut Cell)>),
    /// Makes a row of each element of the lists at `paths`.
    Explode {
        paths: Vec<FieldPath>,
        drop_empty: bool,
        index_name: Option<String>,
    },
}

impl ModelStep {
    /// Returns a step whose model applies `edit_row` to each row.
    pub(crate) fn new(recipe: Recipe, edit_row: impl Fn(&mut Cell) + 'static) -> Self {
        Self {
            recipe,
            may_add_null_fields: false,
            edits: vec![Edit::Row(Box::new(edit_row))],
        }
    }

    /// Returns a step whose model renames each struct field for whose old path `compute_name`
    /// returns a name.
    pub(super) fn new_rename(
        recipe: Recipe,
        compute_name: impl Fn(&FieldPath) -> Option<String> + 'static,
    ) -> Self {
        Self::new_retain(recipe, move |path, cell| {
            if let Some(name) = compute_name(path) {
                cell.name = name;
            }
            true
        })
    }

    /// Returns a step whose model passes `edit_field` to [`Cell::retain_fields`].
    pub(super) fn new_retain(
        recipe: Recipe,
        edit_field: impl Fn(&FieldPath, &mut Cell) -> bool + 'static,
    ) -> Self {
        Self::new(recipe, move |row| {
            row.retain_fields(&mut FieldPath::new(), &edit_field);
        })
    }

    /// Returns a `copy` of the field at `path` to the column `name`.
    pub(super) fn new_copy(path: FieldPath, name: String) -> Self {
        let recipe = Recipe::new().copy([(format_path(&path), &name)]);
        Self::new(recipe, move |row| {
            let mut copy = row.extract_field(&path).with_name(&name);
            copy.clear_field_ids();
            match row.children.iter().position(|column| column.name == name) {
                Some(index) => row.children[index] = copy,
                None => row.children.push(copy),
            }
        })
    }

    /// Returns a step whose model explodes the lists at `paths`.
    pub(super) fn new_explode(
        recipe: Recipe,
        paths: Vec<FieldPath>,
        drop_empty: bool,
        index_name: Option<String>,
    ) -> Self {
        Self {
            recipe,
            may_add_null_fields: false,
            edits: vec![Edit::Explode {
                paths,
                drop_empty,
                index_name,
            }],
        }
    }

    /// Returns this step after `previous`, which must preserve the rows and accept every value.
    pub(super) fn after(self, previous: Option<Self>) -> Self {
        let Some(mut previous) = previous else {
            return self;
        };
        previous.edits.extend(self.edits);
        Self {
            recipe: previous.recipe.then(self.recipe),
            may_add_null_fields: previous.may_add_null_fields || self.may_add_null_fields,
            edits: previous.edits,
        }
    }

    /// Marks the step as one that may add a field that is always null.
    pub(super) fn with_null_fields(mut self) -> Self {
        self.may_add_null_fields = true;
        self
    }

    /// Returns the output rows for the input `row`.
    pub(super) fn apply_to_row(&self, row: Cell) -> Vec<Cell> {
        let mut rows = self.apply_edits(row);
        // The row of the prototype element is the output for a null or empty list.
        if let Some(Edit::Explode { drop_empty, .. }) = self.edits.last()
            && (*drop_empty || rows.len() > 1)
        {
            rows.remove(0);
        }
        rows
    }

    /// Returns the edited `row`, or the result of [`Cell::explode_lists`].
    fn apply_edits(&self, mut row: Cell) -> Vec<Cell> {
        for edit in &self.edits {
            match edit {
                Edit::Row(edit_row) => {
                    edit_row(&mut row);
                    row.normalize();
                }
                Edit::Explode {
                    paths,
                    drop_empty,
                    index_name,
                } => {
                    return row.explode_lists(paths, *drop_empty, index_name.as_deref());
                }
            }
        }
        vec![row]
    }

    /// Returns the output schema for the input schema `prototype`.
    pub(super) fn apply_to_prototype(&self, prototype: Cell) -> Cell {
        let mut output = self.apply_edits(prototype).remove(0);
        for column in &mut output.children {
            column.value = None;
        }
        output.normalize();
        output
    }
}
