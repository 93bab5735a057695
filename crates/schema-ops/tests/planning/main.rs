//! Plans recipes against schemas, through the public API.

mod add;
mod cast;
mod conform;
mod documents;
mod flatten;
mod limits;
mod paths;
mod patterns;
mod plans;
mod registry;
mod rename;
mod restructure;
mod sensitive_paths;
mod stored_form;
mod support;
mod transforms;
