//! Selects the object keys that inference must record for the check of
//! [hidden keys](crate::annotation::HIDDEN_KEYS_KEY).

use std::sync::Arc;

use crate::definition::Step;
use crate::path::{Path, Segment};
use crate::plan::KeyFilter;
use crate::recipe::Recipe;
use crate::resolver::NamePattern;

impl Recipe {
    /// Returns a function that tells whether a key matches, in any letter case, a name or a pattern
    /// in a wildcard path of a step that removes or masks values. Returns `None` if there is no
    /// such path.
    ///
    /// Those paths cannot tell the other keys apart, so one placeholder can stand for all of them.
    pub fn build_key_filter(&self) -> Option<KeyFilter> {
        let segments: Vec<_> = self
            .steps
            .iter()
            .flat_map(Step::dropped_paths)
            .filter_map(|text| Path::parse(text).ok().filter(Path::has_wildcard))
            .flat_map(|path| path.segments)
            .collect();
        let patterns: Vec<_> = segments
            .iter()
            .filter_map(|segment| match segment {
                Segment::Name(text) | Segment::Pattern(text) => Some(NamePattern::new(text, true)),
                Segment::AnyName | Segment::AnyDepth => None,
            })
            .collect();
        let filter = move |key: &str| patterns.iter().any(|pattern| pattern.matches_name(key));
        (!segments.is_empty()).then(|| Arc::new(filter) as KeyFilter)
    }
}
