//! Replaces a prefix of a Snappy stream without decompressing the remainder.
//!
//! A stream is a sequence of tags, each either literal bytes or a copy from some distance back.
//! Distances stay valid when the length of the prefix changes, so only the tags up to the last one
//! that copies from the replaced bytes must be written again.

mod scan;
mod splice;
mod tags;

pub(crate) use splice::SnappySplice;
