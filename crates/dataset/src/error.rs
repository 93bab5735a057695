//! The error type of this crate.

use std::{fmt, io};

use arrow_schema::ArrowError;
use nestwright_exec::Error as BatchError;
use nestwright_formats::Error as FormatError;
use nestwright_io::storage::{self, FileChanged};
use nestwright_parquet::Error as ParquetError;
use nestwright_schema_ops::{Error as PlanError, Hint, Setting, StepRef, hint};

use crate::message::format_error_list;
use crate::reason::{RejectionReason, TableReason, UsageReason};
use crate::report::{Failure, Report};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of an operation on files.
///
/// It displays as the file and the cause. The [hint](Self::hint) is separate.
#[derive(Debug)]
pub struct Error(Box<ErrorContents>);

#[derive(Debug)]
struct ErrorContents {
    kind: ErrorKind,
    file: Option<String>,
    /// Overrides the hint of `kind`.
    hint: Option<Hint>,
}

/// The cause of an [`Error`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The recipe is malformed, or is invalid for the schema.
    #[error(transparent)]
    Plan(PlanError),
    /// The recipe is invalid for several schemas of a dataset. Each error names its files. Nothing
    /// was written.
    #[error("{}", render_plan_errors(.0, &|setting| setting.to_string()))]
    Plans(Vec<Error>),
    /// The plan cannot be applied to a value.
    #[error(transparent)]
    Batch(BatchError),
    /// Parquet could not be read or written.
    #[error(transparent)]
    Parquet(ParquetError),
    /// Arrow IPC or JSON Lines could not be read or written.
    #[error(transparent)]
    Format(FormatError),
    /// The output differs from the result of the plan for the input, and was discarded.
    #[error(transparent)]
    Verify(FormatError),
    /// The file system or the object store failed.
    #[error(transparent)]
    Io(io::Error),
    /// The output exists, and may not be replaced.
    #[error("already exists")]
    Exists,
    /// The operation could lose or corrupt data, or its input is ambiguous.
    #[error(transparent)]
    Rejected(RejectionReason),
    /// The arguments conflict, or a required one is missing.
    #[error(transparent)]
    Usage(UsageReason),
    /// The input or the file to replace changed during the rewrite. The output was discarded.
    #[error("{}", FileChanged)]
    Changed,
    /// The cancellation flag was set.
    #[error("cancelled")]
    Cancelled,
    /// Some files of a dataset failed. The others are complete.
    #[error("{}", format_failures(.0))]
    Incomplete(Box<Report>),
}

impl ErrorKind {
    /// Returns the message, with the settings in nested hints spelled by `format_setting`.
    fn render(&self, format_setting: &dyn Fn(Setting) -> String) -> String {
        match self {
            Self::Plan(error) => error.render(format_setting),
            Self::Plans(errors) => render_plan_errors(errors, format_setting),
            _ => self.to_string(),
        }
    }

    /// Returns the message without the hints that a [`PlanError`] includes in its text.
    fn format_without_hints(&self) -> String {
        let Self::Plan(error) = self else {
            return self.to_string();
        };
        let mut lines = Vec::new();
        for mut diagnostic in error.mistakes().iter().cloned() {
            diagnostic.hint = None;
            lines.push(diagnostic.to_string());
        }
        lines.join("\n")
    }
}

fn render_plan_errors(errors: &[Error], format_setting: &dyn Fn(Setting) -> String) -> String {
    format!(
        "the recipe is invalid for {} of the schemas{}",
        errors.len(),
        format_error_list(errors.iter().map(|error| error.render(format_setting)))
    )
}

fn format_failures(report: &Report) -> String {
    let failure_count = report.failures.len() as u64;
    format!(
        "{failure_count} of {} files failed{}",
        report.files + report.already_done + failure_count,
        format_error_list(report.failures.iter())
    )
}

impl Error {
    /// Returns the cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// Returns the path or URL of the file or directory concerned, or a list of several.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// Returns the step that caused the error.
    pub fn step(&self) -> Option<StepRef> {
        match self.kind() {
            ErrorKind::Plan(error) => error.step(),
            ErrorKind::Plans(errors) => errors.first()?.step(),
            _ => None,
        }
    }

    /// Returns the path of the field concerned.
    pub fn path(&self) -> Option<&str> {
        match self.kind() {
            ErrorKind::Plan(error) => error.path(),
            ErrorKind::Plans(errors) => errors.first()?.path(),
            ErrorKind::Batch(error) => error.path(),
            ErrorKind::Format(error) | ErrorKind::Verify(error) => error.path(),
            _ => None,
        }
    }

    /// Returns a suggestion for correcting the error.
    ///
    /// The message of a [`PlanError`] already includes the hint of each of its diagnostics.
    pub fn hint(&self) -> Option<Hint> {
        self.0.hint.clone().or_else(|| match self.kind() {
            ErrorKind::Plan(error) => error.hint(),
            ErrorKind::Batch(error) => error.hint(),
            ErrorKind::Format(error) | ErrorKind::Verify(error) => error.hint(),
            ErrorKind::Parquet(ParquetError::NotParquet) => {
                Some(hint!(Setting::InputFormat, " specifies another format"))
            }
            ErrorKind::Exists => Some(hint!(Setting::Overwrite, " replaces it")),
            ErrorKind::Rejected(reason) => reason.get_hint(),
            ErrorKind::Usage(reason) => reason.get_hint(),
            _ => None,
        })
    }

    /// Returns the report of a run in which some files failed.
    pub fn report(&self) -> Option<&Report> {
        match self.kind() {
            ErrorKind::Incomplete(report) => Some(report),
            _ => None,
        }
    }

    /// Returns the text that the error displays as, with the settings in its nested hints spelled
    /// by `format_setting`.
    ///
    /// [`Hint::render`] and [`Report::render`] do the same for [`hint`](Self::hint) and
    /// [`report`](Self::report).
    pub fn render(&self, format_setting: &dyn Fn(Setting) -> String) -> String {
        let message = self.kind().render(format_setting);
        match self.file() {
            Some(file) => format!("{file}: {message}"),
            None => message,
        }
    }

    /// Returns whether the output is a pipe that its reader has closed.
    pub fn is_broken_pipe(&self) -> bool {
        self.has_io_kind(io::ErrorKind::BrokenPipe)
    }

    /// Returns an [`io::ErrorKind::NotFound`] error with `message`.
    pub(crate) fn not_found(message: &'static str) -> Self {
        io::Error::new(io::ErrorKind::NotFound, message).into()
    }

    /// Sets the file of the error to `location`, unless it already has one.
    pub(crate) fn with_path(mut self, location: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| location.to_string());
        self
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<Hint>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub(crate) fn has_io_kind(&self, kind: io::ErrorKind) -> bool {
        matches!(self.kind(), ErrorKind::Io(error) if error.kind() == kind)
    }

    /// Returns whether one file is corrupt or unreadable, which implies nothing about other files.
    pub(crate) fn is_unreadable_file(&self) -> bool {
        matches!(
            self.kind(),
            ErrorKind::Io(_) | ErrorKind::Parquet(ParquetError::Corrupt { .. })
        )
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        matches!(self.kind(), ErrorKind::Cancelled)
    }

    /// Returns the report entry for `input`, which could not be rewritten because of this error.
    pub(crate) fn to_failure(&self, input: impl fmt::Display) -> Failure {
        let file = input.to_string();
        let mut message = self.kind().format_without_hints();
        if let Some(other_file) = self.file()
            && other_file != file
        {
            message = format!("{other_file}: {message}");
        }
        Failure {
            file,
            message,
            hint: self.hint(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(&|setting| setting.to_string()))
    }
}

impl std::error::Error for Error {}

/// Adds context to the error of a [`Result`].
pub(crate) trait ResultExt<T> {
    /// Converts the error, and sets its file to `location` unless it already has one.
    fn with_path(self, location: impl fmt::Display) -> Result<T>;

    /// Replaces a permission error with the default value, which stands for an absent file.
    ///
    /// Credentials for one prefix of a bucket may not be allowed to read outside that prefix.
    fn ignore_permission_denied(self) -> Result<T>
    where
        T: Default;
}

impl<T, E: Into<Error>> ResultExt<T> for Result<T, E> {
    fn with_path(self, location: impl fmt::Display) -> Result<T> {
        self.map_err(|error| error.into().with_path(location))
    }

    fn ignore_permission_denied(self) -> Result<T>
    where
        T: Default,
    {
        match self.map_err(E::into) {
            Err(error) if error.has_io_kind(io::ErrorKind::PermissionDenied) => Ok(T::default()),
            result => result,
        }
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new(ErrorContents {
            kind,
            file: None,
            hint: None,
        }))
    }
}

impl From<RejectionReason> for Error {
    fn from(reason: RejectionReason) -> Self {
        ErrorKind::Rejected(reason).into()
    }
}

impl From<UsageReason> for Error {
    fn from(reason: UsageReason) -> Self {
        ErrorKind::Usage(reason).into()
    }
}

impl From<TableReason> for Error {
    fn from(reason: TableReason) -> Self {
        if reason.is_usage_error() {
            UsageReason::Table(reason).into()
        } else {
            RejectionReason::Table(reason).into()
        }
    }
}

#[cfg(feature = "delta")]
impl From<nestwright_delta::Error> for Error {
    fn from(error: nestwright_delta::Error) -> Self {
        match error {
            nestwright_delta::Error::Storage(error) => error.into(),
            nestwright_delta::Error::ConcurrentCommit { version } => {
                TableReason::ConcurrentCommit { version }.into()
            }
            error => TableReason::Log(error.to_string()).into(),
        }
    }
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        ErrorKind::Plan(error).into()
    }
}

impl From<BatchError> for Error {
    fn from(error: BatchError) -> Self {
        ErrorKind::Batch(error).into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if error
            .get_ref()
            .is_some_and(|cause| cause.is::<FileChanged>())
        {
            ErrorKind::Changed.into()
        } else {
            ErrorKind::Io(error).into()
        }
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::Read(cause) => cause.into(),
            ParquetError::Write(ref cause) => {
                io::Error::new(cause.kind(), error.to_string()).into()
            }
            ParquetError::Value(cause) => cause.into(),
            ParquetError::Batches(cause) => cause.into(),
            ParquetError::Cancelled => ErrorKind::Cancelled.into(),
            error => ErrorKind::Parquet(error).into(),
        }
    }
}

impl From<FormatError> for Error {
    fn from(error: FormatError) -> Self {
        match error {
            FormatError::Io(cause) => cause.into(),
            FormatError::Parquet(cause) => cause.into(),
            FormatError::Reshape(cause) => cause.into(),
            FormatError::Cancelled => ErrorKind::Cancelled.into(),
            FormatError::Mismatch { .. } => ErrorKind::Verify(error).into(),
            error => ErrorKind::Format(error).into(),
        }
    }
}

impl From<nestwright_io::Cancelled> for Error {
    fn from(_: nestwright_io::Cancelled) -> Self {
        ErrorKind::Cancelled.into()
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        FormatError::from(error).into()
    }
}

impl From<storage::Error> for Error {
    fn from(error: storage::Error) -> Self {
        let mut converted: Self = match error.kind {
            storage::ErrorKind::Io(cause) => cause.into(),
            storage::ErrorKind::Usage(message) => UsageReason::InvalidLocation(message).into(),
            storage::ErrorKind::Rejected(message) => {
                RejectionReason::UnusableLocation(message).into()
            }
        };
        converted.0.file = error.location;
        converted.0.hint = error.hint.map(Hint::from);
        converted
    }
}
