//! The schema of JSON inputs, or the settings with which it will be inferred.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use nestwright_formats::{
    Error as FormatError, Format, InferenceOptions, InferredSchema, KeyFilter, SchemaInferrer,
    scan_json,
};
use nestwright_io::{Control, Source};
use nestwright_schema_ops::Recipe;

use crate::error::Result;
use crate::reason::UsageReason;

/// Determines the types with which JSON is decoded.
#[derive(Clone)]
pub(crate) enum JsonSchema {
    Declared(SchemaRef),
    Inferred(Arc<InferredSchema>),
    /// Each input that is opened with these settings is scanned for its own schema.
    Unresolved(InferenceSettings),
}

/// The parameters of a scan, and of the selection of types after it.
#[derive(Clone, Default)]
pub(crate) struct InferenceSettings {
    options: InferenceOptions,
    key_filter: Option<KeyFilter>,
    allow_missing_paths: bool,
}

impl Default for JsonSchema {
    fn default() -> Self {
        Self::Unresolved(InferenceSettings::default())
    }
}

impl JsonSchema {
    /// Returns `declared_schema`, or else the settings to infer a schema for `recipe` with `options`.
    ///
    /// Fails if `options` are invalid, or are combined with a declared schema.
    pub(crate) fn new(
        declared_schema: Option<&SchemaRef>,
        options: &InferenceOptions,
        recipe: &Recipe,
    ) -> Result<Self> {
        if let Some(schema) = declared_schema {
            if !options.is_default() {
                return Err(UsageReason::InferenceWithDeclaredSchema.into());
            }
            return Ok(Self::Declared(schema.clone()));
        }
        options
            .validate()
            .map_err(|error| UsageReason::InvalidFieldType(error.to_string()))?;
        Ok(Self::Unresolved(InferenceSettings {
            options: options.clone(),
            key_filter: recipe.build_key_filter(),
            allow_missing_paths: false,
        }))
    }

    /// Sets whether an overridden field may be missing, as in one of several files that each get
    /// their own schema.
    pub(crate) fn allow_missing_paths(mut self, allow_missing_paths: bool) -> Self {
        if let Self::Unresolved(settings) = &mut self {
            settings.allow_missing_paths = allow_missing_paths;
        }
        self
    }

    /// Returns the schema, unless it is unresolved.
    pub(crate) fn get_schema(&self) -> Option<&SchemaRef> {
        match self {
            Self::Declared(schema) => Some(schema),
            Self::Inferred(inferred) => Some(inferred.schema()),
            Self::Unresolved(_) => None,
        }
    }

    /// Fails if the user has set a schema or an option, but `format` stores its own schema.
    pub(crate) fn check_format(&self, format: Format) -> Result<()> {
        match self {
            _ if format == Format::JsonLines => Ok(()),
            Self::Unresolved(settings) if settings.options.is_default() => Ok(()),
            Self::Declared(_) => Err(UsageReason::SchemaForSelfDescribingFormat { format }.into()),
            _ => Err(UsageReason::InferenceForSelfDescribingFormat { format }.into()),
        }
    }
}

impl InferenceSettings {
    /// Scans all of `source`, which a conflict with another input names as `input_name`.
    pub(super) fn scan_source(
        &self,
        source: Arc<dyn Source>,
        input_name: Option<&str>,
        control: &Control,
    ) -> Result<SchemaInferrer> {
        Ok(scan_json(
            source,
            input_name,
            self.key_filter.as_ref(),
            control,
        )?)
    }

    /// Returns the schema of the rows that `inferrer` has scanned.
    pub(super) fn select_types(&self, inferrer: SchemaInferrer) -> Result<Arc<InferredSchema>> {
        let inferred = inferrer.into_schema(&self.options, self.allow_missing_paths);
        Ok(Arc::new(inferred.map_err(FormatError::from)?))
    }
}
