//! Records the contents of a footer that a rewrite warns about.

use crate::thrift;

/// The contents of a footer that this crate cannot interpret, and warns about.
#[derive(Clone, Default)]
pub(crate) struct FooterAnomalies {
    /// Whether a struct has a field that is newer than this crate.
    pub has_unknown_fields: bool,
    /// Whether a struct has the binary extension field.
    pub has_extension: bool,
    /// Whether a page index or a bloom filter is outside the file.
    pub has_stale_indexes: bool,
}

impl FooterAnomalies {
    /// Returns a message for each part of the footer that no output has.
    pub(crate) fn iter_omissions(&self) -> impl Iterator<Item = &'static str> {
        let stale_indexes = "a page index or a bloom filter is outside the file; it is omitted";
        let extension = "the footer has a binary extension that could become stale; it is omitted";
        let messages = [
            (self.has_stale_indexes, stale_indexes),
            (self.has_extension, extension),
        ];
        messages
            .into_iter()
            .filter_map(|(is_present, message)| is_present.then_some(message))
    }

    /// Records the unparsed field `field_id` of a struct whose known ids end at `last_known_id`.
    pub(super) fn record_field(&mut self, field_id: i16, last_known_id: i16) {
        if thrift::is_extension_field(field_id) {
            self.has_extension = true;
        } else if field_id > last_known_id {
            self.has_unknown_fields = true;
        }
    }
}
