//! The table that a step is generated for, and random choices among its fields.

use fastrand::Rng;

use super::field_info::{FieldInfo, format_path};
use crate::cell::Cell;
use crate::model::FieldPath;
use crate::schemas::TypeSet;

/// The inputs of a function that generates a step.
pub(super) struct StepGenerator<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) prototype: &'a Cell,
    pub(super) rows: &'a [Cell],
    /// The row, followed by its fields.
    pub(super) fields: Vec<FieldInfo<'a>>,
    pub(super) types: TypeSet,
    pub(super) may_require: bool,
}

/// Paths in the syntax of recipes, and the fields that they match.
pub(super) struct Selection {
    pub(super) patterns: Vec<String>,
    pub(super) matches: Vec<FieldPath>,
}

impl<'a> StepGenerator<'a> {
    /// Returns the row or a field that satisfies `predicate`.
    pub(super) fn choose_field(
        &mut self,
        predicate: impl Fn(&FieldInfo) -> bool,
    ) -> Option<FieldInfo<'a>> {
        let candidates: Vec<_> = self
            .fields
            .iter()
            .filter(|field| predicate(field))
            .collect();
        self.rng.choice(candidates).cloned()
    }

    /// Returns the paths of one to three different fields that satisfy `predicate`.
    pub(super) fn choose_paths(
        &mut self,
        predicate: impl Fn(&FieldInfo) -> bool,
    ) -> Option<Vec<FieldPath>> {
        let mut paths: Vec<_> = self.fields[1..]
            .iter()
            .filter(|field| predicate(field))
            .map(|field| field.path.clone())
            .collect();
        self.rng.shuffle(&mut paths);
        paths.truncate(self.rng.usize(1..4));
        (!paths.is_empty()).then_some(paths)
    }

    /// Like [`Self::choose_paths`], but sometimes returns a single path with a wildcard.
    pub(super) fn choose_selection(
        &mut self,
        predicate: impl Fn(&FieldInfo) -> bool,
    ) -> Option<Selection> {
        let paths = self.choose_paths(&predicate)?;
        let (name, parent) = paths[0].split_last()?;
        let mut matched_fields: Vec<_> = self.fields[1..].iter().collect();
        let pattern = match self.rng.u8(..8) {
            0 => {
                matched_fields.retain(|field| field.path[..field.path.len() - 1] == *parent);
                [parent, &["*".into()]].concat()
            }
            // The wildcard could also match a field inside a union, which is an error.
            1 if !self.fields.iter().any(FieldInfo::contains_union) => {
                matched_fields.retain(|field| field.path.last() == Some(name));
                vec!["**".into(), name.clone()]
            }
            // A pattern for the last character. A letter could be a near miss in another case.
            2 if name.ends_with(|character: char| character.is_ascii_digit()) => {
                let digit = &name[name.len() - 1..];
                matched_fields.retain(|field| {
                    field.path.split_last().is_some_and(|(name, field_parent)| {
                        field_parent == parent && name.ends_with(digit)
                    })
                });
                [parent, &[format!("*{digit}")]].concat()
            }
            _ => {
                return Some(Selection {
                    patterns: paths.iter().map(|path| format_path(path)).collect(),
                    matches: paths,
                });
            }
        };
        if !matched_fields.iter().all(|field| predicate(field)) {
            return None;
        }
        Some(Selection {
            patterns: vec![format_path(&pattern)],
            matches: matched_fields
                .iter()
                .map(|field| field.path.clone())
                .collect(),
        })
    }
}
