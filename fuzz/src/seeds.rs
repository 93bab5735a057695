//! Builds the initial corpus of each target, mostly from the files in `testdata/`.

use std::fs;
use std::sync::Arc;

use arrow_array::RecordBatchIterator;
use bytes::Bytes;
use nestwright_parquet::{Control, Options, ParquetFile, write_batches};
use nestwright_schema_ops::text;

use crate::file::RECIPE_COUNT;
use crate::text::INPUT_DDL;

/// Seeds are smaller than this many bytes, so that they run quickly.
const SEED_SIZE_LIMIT: usize = 8 << 10;

/// Returns the contents of each Parquet file in `testdata/`, in order of name.
fn read_sample_files() -> Vec<Vec<u8>> {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata")).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "parquet")
    });
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

fn open_file(bytes: &[u8]) -> ParquetFile {
    ParquetFile::open(Arc::new(Bytes::copy_from_slice(bytes))).unwrap()
}

/// Returns each small sample file, and the first rows of a large one in each codec, with the first
/// byte set to each recipe index.
pub(crate) fn build_file_seeds() -> Vec<Vec<u8>> {
    let (mut files, large_files): (Vec<_>, Vec<_>) = read_sample_files()
        .into_iter()
        .partition(|bytes| bytes.len() < SEED_SIZE_LIMIT);
    let large_file = open_file(&large_files[0]);
    let batch = large_file
        .read_batches(12)
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let batch = batch.project(&[2, batch.num_columns() - 1]).unwrap();
    for codec in ["none", "snappy", "lz4", "zstd", "gzip", "brotli"] {
        let options = Options {
            compression: Some(codec.parse().unwrap()),
            ..Options::default()
        };
        let batches = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
        let mut bytes = Vec::new();
        write_batches(batches, &mut bytes, &options, &Control::default()).unwrap();
        files.push(bytes);
    }
    let mut seeds = Vec::new();
    for bytes in files {
        seeds.extend((0..RECIPE_COUNT).map(|recipe_index| [&[recipe_index], &bytes[1..]].concat()));
    }
    seeds
}

/// Returns the footer of each sample file, and the bytes that start with its first page header.
pub(crate) fn build_thrift_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for bytes in read_sample_files() {
        let (before_trailer, trailer) = bytes.split_last_chunk::<8>().unwrap();
        let footer_length = u32::from_le_bytes(*trailer.first_chunk().unwrap()) as usize;
        if footer_length < SEED_SIZE_LIMIT {
            seeds.push(before_trailer[before_trailer.len() - footer_length..].to_vec());
        }
        seeds.push(bytes[4..200].to_vec());
    }
    seeds
}

/// Returns, for each bit width, the bytes that define a level map and a level count, followed by an
/// RLE run and a bit-packed run.
pub(crate) fn build_level_seeds() -> Vec<Vec<u8>> {
    let build_seed = |bit_width: u8| {
        // The schema depth limit does not allow the level 127.
        let max_level = (1 << bit_width.min(6)) - 1 + bit_width / 7;
        let mut seed = vec![max_level, bit_width, 3];
        seed.extend(45u16.to_le_bytes());
        // An RLE run of five zeros, and five bit-packed groups of zeros.
        seed.extend([5 << 1, 0, 5 << 1 | 1]);
        seed.extend([0; 35]);
        seed
    };
    (0..=7).map(build_seed).collect()
}

/// Returns the two splice parameters followed by the compressed start of each sample file.
pub(crate) fn build_snappy_seeds() -> Vec<Vec<u8>> {
    let build_seed = |bytes: Vec<u8>| {
        let stream = snap::raw::Encoder::new()
            .compress_vec(&bytes[..bytes.len().min(2000)])
            .unwrap();
        [&[100, 20][..], &stream].concat()
    };
    read_sample_files().into_iter().map(build_seed).collect()
}

/// Returns steps that apply to [`INPUT_DDL`].
pub(crate) fn build_step_flag_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "flatten\ts\nunflatten",
        "flatten\nnames\ta,b,c,d,e,`f``g`",
        "rename\t`a.b`=c,s.`y,z`.k=`k k`,m.value.v=w",
        "rename-if-exists\tl.p=price,none=x",
        "cast\ts=struct<d:string,e:struct<f:float>>,a=bigint",
        "select\ts.*,l.q=times,m.value.v",
        "copy\ts.x=a\ndrop\t**.k,l.*",
        "keep\t**.p,s\nrename-all\tpascal",
        "rename-regex\t^(.)$\t${1}_",
        "nest\tn=a,s\nfield-ids\tauto",
        "add\tl.n=decimal(5,1) default 1.5\n\
         add\tt=timestamp default '2020-01-02 03:04:05'\nexplode\tl",
        "keep\ta,s.x\nconform\ts struct<n: int, x: date>, a bigint",
    ];
    seeds.map(Vec::from).into()
}

/// Returns the schema of each sample file as DDL and as JSON, and two other DDL schemas.
pub(crate) fn build_schema_text_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for bytes in read_sample_files() {
        let file = open_file(&bytes);
        seeds.push(text::to_ddl(file.schema()).into_bytes());
        seeds.push(text::to_json(file.schema()).into_bytes());
    }
    seeds.push(INPUT_DDL.into());
    seeds.push("a int comment 'it\\'s', b varchar(3)".into());
    seeds
}
