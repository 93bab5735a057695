//! Operations on the field tree that several steps share.

pub(crate) mod collision;
pub(crate) mod conversion;
pub(crate) mod extraction;
pub(crate) mod pairing;
pub(crate) mod removal;
pub(crate) mod renaming;
pub(crate) mod sql_name;
pub(crate) mod transformation;
