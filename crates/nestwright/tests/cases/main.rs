//! Tests of the documented examples and of inputs that other tools handle incorrectly. Each case
//! runs in both back ends: in memory and in Parquet.

mod fixtures;
mod functions;
mod names;
mod nulls;
mod spark_examples;
