//! Templates for `--help`.

/// Shows a command's examples, which are its `after_help`, before its options.
pub(crate) const HELP_TEMPLATE: &str =
    "{about}{after-help}\n\n{usage-heading} {usage}\n\n{all-args}";

/// [`HELP_TEMPLATE`] followed by the path syntax, for a command that takes steps.
pub(crate) const HELP_TEMPLATE_WITH_PATHS: &str =
    "{about}{after-help}\n\n{usage-heading} {usage}\n\n{all-args}

A PATH is field names joined by dots, such as user.geo.city. It passes through
lists (order.items.price), and a map has the fields key and value. Backticks quote
a name. In steps that take several fields, * matches one name and ** any depth.";
