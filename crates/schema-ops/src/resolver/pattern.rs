//! Matches one name against a pattern in which `*` stands for any text.

/// A pattern such as `*_at`, prepared for matching many names.
pub(crate) struct NamePattern {
    /// In lower case if `ignore_case` is set.
    text: String,
    ignore_case: bool,
}

impl NamePattern {
    pub(crate) fn new(text: &str, ignore_case: bool) -> Self {
        let text = if ignore_case {
            fold_case(text)
        } else {
            text.to_owned()
        };
        Self { text, ignore_case }
    }

    pub(crate) fn matches_name(&self, name: &str) -> bool {
        let name = if self.ignore_case {
            &fold_case(name)
        } else {
            name
        };
        let mut parts = self.text.split('*');
        let prefix = parts.next().unwrap_or_default();
        let suffix = parts.next_back().unwrap_or_default();
        // The leftmost occurrence of a part leaves the most text, so no backtracking is needed.
        name.strip_prefix(prefix)
            .and_then(|remaining| remaining.strip_suffix(suffix))
            .and_then(|middle| {
                parts.try_fold(middle, |remaining, part| {
                    Some(remaining.split_once(part)?.1)
                })
            })
            .is_some()
    }
}

/// Returns `text` in lower case. Unlike in [`str::to_lowercase`], the result for a sigma does not
/// depend on its position in a word, which differs between a pattern and a name.
fn fold_case(text: &str) -> String {
    text.to_lowercase().replace('ς', "σ")
}
