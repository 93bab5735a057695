//! Explodes lists leaf by leaf, on levels and value ids.
//!
//! A [`ListLengthReader`] first reads how many rows each explode makes of each row. With those
//! counts, a [`LeafRewriter`] handles one leaf independently of all others. In each explode, a leaf
//! inside the list loses one repetition level, and any other leaf has its rows repeated. No value
//! is converted to an Arrow type. A leaf that is inside all the lists can even keep its pages.

mod bounds;
mod cursor;
mod leaf;
mod lengths;
mod level_filter;
mod pages;

pub(crate) use bounds::ConvertValues;
pub(crate) use leaf::LeafRewriter;
pub(crate) use lengths::{ListExplode, ListLengthReader, SourceContext};
pub(crate) use pages::PageOptions;
