//! The native recipe. `from_step` creates a recipe of one step from the arguments of any step's
//! Python method, and `chain` concatenates such recipes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use nestwright::{NameFn, Step};
use nestwright_io::scheduler::lock;
use nestwright_schema_ops::{Argument, ArgumentError, OptionKind, list_steps};
use pyo3::exceptions::{PyException, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString, PyTuple};

use crate::capsule::import_field;
use crate::error::{convert_file_error, convert_plan_error};
use crate::json::{from_json, to_json};
use crate::schema::Schema;
use crate::worker::run_read_only;

/// A recipe, and the Python functions that its steps call.
#[pyclass(frozen, module = "nestwright._native")]
#[derive(Clone)]
pub(crate) struct Recipe {
    pub(crate) inner: nestwright::Recipe,
    callbacks: Vec<Arc<NamingCallback>>,
}

impl Recipe {
    /// Returns `error` with the last exception of a naming function, if any, as its cause.
    ///
    /// An exception that does not derive from `Exception`, such as `KeyboardInterrupt`, is returned
    /// instead of `error`.
    pub(crate) fn with_callback_cause(&self, py: Python<'_>, error: PyErr) -> PyErr {
        let mut cause = None;
        for callback in &self.callbacks {
            cause = lock(&callback.last_exception).take().or(cause);
        }
        match cause {
            Some(exception) if !exception.is_instance_of::<PyException>(py) => exception,
            cause => {
                error.set_cause(py, cause);
                error
            }
        }
    }
}

#[pymethods]
impl Recipe {
    /// Returns the recipe that consists of the steps of all `parts`.
    #[staticmethod]
    fn chain(parts: Vec<PyRef<'_, Self>>, ignore_case: bool) -> Self {
        let mut inner = nestwright::Recipe::new().ignore_case(ignore_case);
        let mut callbacks = Vec::new();
        for part in parts {
            inner = inner.then(part.inner.clone());
            callbacks.extend_from_slice(&part.callbacks);
        }
        Self { inner, callbacks }
    }

    /// Reads the TOML recipe at `path`, and returns it as JSON that refers to no other file.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<String> {
        let recipe = run_read_only(py, move || nestwright::load_recipe(path))?;
        to_json(&recipe.map_err(convert_file_error)?)
    }

    /// Parses the JSON `text` that `load` returned.
    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        Ok(Self {
            inner: from_json(text)?,
            callbacks: Vec::new(),
        })
    }

    /// Returns the recipe of the step whose Python method `name` was called with `arguments` and
    /// `keywords`.
    #[staticmethod]
    fn from_step(
        name: &str,
        arguments: Vec<Bound<'_, PyAny>>,
        keywords: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let mut converter = ArgumentConverter::default();
        let mut positional = Vec::new();
        for argument in &arguments {
            positional.push(converter.convert_argument(argument)?);
        }
        let mut named = Vec::new();
        for (keyword, argument) in keywords {
            let keyword = to_kebab_case(keyword.extract()?);
            named.push((keyword, converter.convert_argument(&argument)?));
        }
        match Step::from_arguments(&to_kebab_case(name), positional, named) {
            Ok(step) => Ok(Self {
                inner: nestwright::Recipe::new().with_step(step),
                callbacks: converter.callbacks,
            }),
            Err(ArgumentError::Signature(message)) => {
                Err(PyTypeError::new_err(format!("{name}(): {message}")))
            }
            Err(ArgumentError::Value(error)) => Err(convert_plan_error(error)),
        }
    }

    /// Returns the text of a recipe file.
    fn to_toml(&self) -> PyResult<String> {
        self.inner.to_toml().map_err(convert_plan_error)
    }

    /// Returns each step as a recipe in the JSON form of `from_json`. A naming function is replaced
    /// by a placeholder.
    fn serialize_steps(&self) -> Vec<String> {
        let document = self.inner.to_json_with_placeholders();
        let steps = document["steps"].as_array().into_iter().flatten();
        steps
            .map(|step| format!(r#"{{"steps":[{step}]}}"#))
            .collect()
    }

    fn count_steps(&self) -> usize {
        self.inner.steps().len()
    }

    fn is_resolved(&self) -> bool {
        self.inner.is_resolved()
    }

    /// Maps the method name of each step to the keywords of its options.
    #[staticmethod]
    fn list_steps() -> HashMap<String, Vec<String>> {
        let mut steps = HashMap::new();
        for syntax in list_steps() {
            let keywords = syntax
                .options
                .iter()
                .filter(|option| option.kind != OptionKind::Structured)
                .map(|option| to_snake_case(option.name));
            steps.insert(to_snake_case(syntax.name), keywords.collect());
        }
        steps
    }
}

fn to_kebab_case(name: &str) -> String {
    name.replace('_', "-")
}

fn to_snake_case(name: &str) -> String {
    name.replace('-', "_")
}

/// Converts Python objects to [`Argument`]s, and collects the callables among them.
#[derive(Default)]
struct ArgumentConverter {
    callbacks: Vec<Arc<NamingCallback>>,
}

impl ArgumentConverter {
    /// Converts `object`. Only the outermost dict is a mapping, so the conversion never recurses.
    fn convert_argument(&mut self, object: &Bound<'_, PyAny>) -> PyResult<Argument> {
        let Ok(dict) = object.cast::<PyDict>() else {
            return self.convert_value(object);
        };
        let mut entries = Vec::with_capacity(dict.len());
        for (key, value) in dict {
            entries.push((key.extract()?, self.convert_value(&value)?));
        }
        Ok(Argument::Map(entries))
    }

    fn convert_value(&mut self, object: &Bound<'_, PyAny>) -> PyResult<Argument> {
        Ok(if object.is_none() {
            Argument::Null
        } else if object.is_instance_of::<PyString>() {
            Argument::Text(object.extract()?)
        } else if object.is_instance_of::<PyBytes>() {
            Argument::Scalar(object.call_method0("decode")?.extract()?)
        } else if let Ok(schema) = object.cast::<Schema>() {
            Argument::Schema(schema.get().inner().clone())
        } else if object.hasattr("__arrow_c_schema__")? {
            Argument::Field(import_field(object)?)
        } else if object.is_callable() {
            let callback = Arc::new(NamingCallback {
                callable: object.clone().unbind(),
                last_exception: Mutex::new(None),
            });
            self.callbacks.push(callback.clone());
            Argument::Function(NameFn::new(move |segments| callback.compute_name(segments)))
        } else {
            Argument::Scalar(object.str()?.extract()?)
        })
    }
}

/// A Python naming function. It stores its last exception, because the planner keeps only the text.
struct NamingCallback {
    callable: Py<PyAny>,
    last_exception: Mutex<Option<PyErr>>,
}

impl NamingCallback {
    /// Calls the function with a tuple of the path's `segments`, and returns the new name.
    fn compute_name(&self, segments: &[&str]) -> Result<String, String> {
        let result = Python::attach(|py| {
            let path = PyTuple::new(py, segments)?;
            self.callable.call1(py, (path,))?.extract::<String>(py)
        });
        result.map_err(|exception| {
            let message = exception.to_string();
            *lock(&self.last_exception) = Some(exception);
            message
        })
    }
}
