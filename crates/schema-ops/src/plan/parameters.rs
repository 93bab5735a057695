//! Binds the parameters of a plan, so that files with different constants can share the planning.

use std::collections::HashMap;

use super::node::{Expr, Literal, Node};
use super::stage::{Plan, Stage};

/// A [`Literal::Parameter`] has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("plan parameter {name:?} is not bound to a value")]
pub struct UnboundParameterError {
    /// The name of the parameter.
    pub name: String,
}

impl Plan {
    /// Returns this plan with each [`Literal::Parameter`] replaced by its entry in `values`, where
    /// `None` is null. Entries that the plan does not use are ignored.
    ///
    /// Each value must be valid for the type of its node, which a back end checks when it compiles
    /// the plan.
    ///
    /// # Errors
    ///
    /// If `values` has no entry for a parameter.
    pub fn bind_parameters(
        &self,
        values: &HashMap<String, Option<Literal>>,
    ) -> Result<Self, UnboundParameterError> {
        let mut stages = self.stages().to_vec();
        for stage in &mut stages {
            if let Stage::Reshape(reshape) = stage {
                bind_nodes(&mut reshape.columns, values)?;
            }
        }
        Ok(self.with_stages(stages))
    }
}

fn bind_nodes(
    nodes: &mut [Node],
    values: &HashMap<String, Option<Literal>>,
) -> Result<(), UnboundParameterError> {
    for node in nodes {
        if let Expr::Const { value, .. } = &mut node.expr
            && let Some(Literal::Parameter(name)) = value
        {
            let Some(bound_value) = values.get(name) else {
                return Err(UnboundParameterError { name: name.clone() });
            };
            value.clone_from(bound_value);
        }
        bind_nodes(node.operands_mut(), values)?;
    }
    Ok(())
}
