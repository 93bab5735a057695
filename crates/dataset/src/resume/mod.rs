//! The stored state that lets an interrupted run resume without applying a recipe twice.
//!
//! A journal records that a run is unfinished. A stamp in a Parquet footer, or a receipt beside a
//! file of another format, records that the file is an output of that run. Every release reads
//! these forms as earlier releases wrote them, so their keys and digest inputs must not change.

pub(crate) mod field_digest;
pub(crate) mod fingerprint;
pub(crate) mod footer_patch;
pub(crate) mod journal;
pub(crate) mod receipt;
pub(crate) mod settings;
pub(crate) mod stamp;
