//! Glob patterns that select the files of a directory and prune its traversal.

use std::path::{MAIN_SEPARATOR, is_separator};

use globset::{GlobBuilder, GlobMatcher};

use crate::error::Result;
use crate::reason::UsageReason;

/// A pattern for paths relative to a directory. A matching directory includes all files below it.
#[derive(Debug, Clone)]
pub(crate) struct Glob {
    pattern: String,
    path_matcher: GlobMatcher,
    /// One matcher for each segment of the pattern before the first `**`.
    segment_matchers: Vec<GlobMatcher>,
}

impl Glob {
    /// Splits `location` before its first segment with a wildcard, into a directory and a pattern.
    ///
    /// Returns `None` if it has no wildcard.
    pub(crate) fn split_location(location: &str) -> Option<(&str, &str)> {
        let wildcard_index = location.find(['*', '?', '[', '{'])?;
        let separator_index = location[..wildcard_index].rfind(is_separator);
        Some(location.split_at(separator_index.map_or(0, |index| index + 1)))
    }

    /// Compiles `pattern`, which may use the platform's path separator.
    pub(crate) fn new(pattern: &str) -> Result<Self> {
        let pattern = pattern.replace(MAIN_SEPARATOR, "/");
        let pattern = pattern.trim_end_matches('/');
        let path_matcher = compile_matcher(pattern).map_err(|error| UsageReason::InvalidGlob {
            pattern: pattern.to_owned(),
            message: error.kind().to_string(),
        })?;
        // A segment does not compile if a slash occurs inside braces. From that segment on, every
        // directory is traversed.
        let segment_matchers = pattern
            .split('/')
            .take_while(|segment| *segment != "**")
            .map_while(|segment| compile_matcher(segment).ok())
            .collect();
        Ok(Self {
            pattern: pattern.to_owned(),
            path_matcher,
            segment_matchers,
        })
    }

    /// Returns the pattern, with `/` separators and no trailing one.
    pub(crate) fn as_str(&self) -> &str {
        &self.pattern
    }

    /// Returns whether `relative_path`, or a path below it, could match.
    pub(crate) fn may_match_descendant(&self, relative_path: &str) -> bool {
        relative_path
            .split('/')
            .zip(&self.segment_matchers)
            .all(|(segment, matcher)| matcher.is_match(segment))
    }

    /// Returns whether `relative_path` or one of its ancestors matches.
    pub(crate) fn matches(&self, relative_path: &str) -> bool {
        relative_path
            .match_indices('/')
            .map(|(index, _)| &relative_path[..index])
            .chain([relative_path])
            .any(|path| self.path_matcher.is_match(path))
    }
}

fn compile_matcher(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build()?;
    Ok(glob.compile_matcher())
}
