//! The properties of an object that an in-place rewrite keeps: user metadata, content type, storage
//! class and tags.

use std::io;

use object_store::{Attribute, Attributes, GetOptions, TagSet, UpdateVersion};
use serde::Deserialize;

use super::http::{Backend, HttpExchange, to_store_error};
use super::object::{ObjectLocation, get_version};
use crate::storage::error::FileChanged;
use crate::storage::metadata::FileMetadata;

/// The properties that an upload sets in addition to the contents.
#[derive(Default)]
pub(super) struct ObjectProperties {
    pub(super) attributes: Attributes,
    pub(super) tags: TagSet,
}

/// The current version of an object that is about to be replaced.
pub(super) struct ObjectVersion {
    /// The precondition for replacing exactly this version.
    pub(super) precondition: UpdateVersion,
    pub(super) properties: ObjectProperties,
}

/// The tags document. S3 and Azure differ only in the name of the root element.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TagsDocument {
    tag_set: TagList,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TagList {
    #[serde(default)]
    tag: Vec<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

/// Returns the current version of `object`, with its properties if `with_properties` is set.
///
/// Fails with `FileChanged` unless it is the version that `expected` describes.
pub(super) fn inspect_version(
    object: &ObjectLocation,
    expected: &FileMetadata,
    with_properties: bool,
) -> io::Result<ObjectVersion> {
    let backend = object.bucket.backend.clone();
    // S3 reports the tag count for GET, and Azure reports the access tier for HEAD.
    let options = match backend {
        Backend::S3 { .. } if with_properties && expected.size > 0 => {
            GetOptions::new().with_range(Some(0..1))
        }
        _ => GetOptions::new().with_head(true),
    };
    let result = object.send_request(|client, path| async move {
        let response = client.get_opts(&path, options).await?;
        let mut properties = ObjectProperties::default();
        if with_properties && let Some(exchange) = response.extensions.get::<HttpExchange>() {
            properties.attributes = collect_attributes(response.attributes, exchange);
            if has_tags(exchange) {
                let document = backend.get_tags_document(&path, exchange).await?;
                properties.tags = parse_tags(&document)?;
            }
        }
        Ok((response.meta, properties))
    });
    match result {
        Ok((meta, properties)) if get_version(&meta) == expected.version => Ok(ObjectVersion {
            precondition: UpdateVersion {
                e_tag: meta.e_tag,
                version: meta.version,
            },
            properties,
        }),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Err(io::Error::other(FileChanged)),
    }
}

/// Returns the value of the first of the response headers `names` that is present.
fn get_header<'a>(exchange: &'a HttpExchange, names: &[&str]) -> Option<&'a str> {
    names
        .iter()
        .find_map(|name| exchange.response_headers.get(*name)?.to_str().ok())
}

fn has_tags(exchange: &HttpExchange) -> bool {
    get_header(exchange, &["x-amz-tagging-count", "x-ms-tag-count"])
        .is_some_and(|count| count != "0")
}

/// Returns the `attributes` of a response as those of an upload, with the storage class added.
fn collect_attributes(mut attributes: Attributes, exchange: &HttpExchange) -> Attributes {
    // The new content is uploaded without a content encoding.
    attributes.remove(&Attribute::ContentEncoding);
    let is_account_default = get_header(exchange, &["x-ms-access-tier-inferred"]) == Some("true");
    let storage_class = get_header(
        exchange,
        &[
            "x-amz-storage-class",
            "x-ms-access-tier",
            "x-goog-storage-class",
        ],
    );
    if !is_account_default && let Some(storage_class) = storage_class {
        attributes.insert(Attribute::StorageClass, storage_class.to_owned().into());
    }
    attributes
}

fn parse_tags(xml: &[u8]) -> object_store::Result<TagSet> {
    let document: TagsDocument = quick_xml::de::from_reader(xml).map_err(to_store_error)?;
    let mut tags = TagSet::default();
    for tag in document.tag_set.tag {
        tags.push(&tag.key, &tag.value);
    }
    Ok(tags)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_tags_reads_s3_and_azure_documents() {
        let tag_set = "<TagSet><Tag><Key>a&amp;b</Key><Value>1</Value></Tag>\
                       <Tag><Key>c</Key><Value/></Tag></TagSet>";
        for root in ["Tagging", "Tags"] {
            let xml = format!("\u{feff}<?xml version=\"1.0\"?><{root}>{tag_set}</{root}>");
            assert_eq!(parse_tags(xml.as_bytes()).unwrap().encoded(), "a%26b=1&c=");
        }
    }
}
