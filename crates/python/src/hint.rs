//! The Python spelling of the settings that hints refer to.

use nestwright::{Hint, Setting};

/// Returns `setting` as the keyword argument, function or `Recipe` method that selects it.
pub(crate) fn format_setting(setting: Setting) -> String {
    let text = match setting {
        Setting::Step(name) => return format!("Recipe.{}()", name.replace('-', "_")),
        Setting::Lossy => "lossy=True",
        Setting::IgnoreCase => "Recipe(ignore_case=True)",
        Setting::Separator => "separator=",
        Setting::ThroughLists => "through_lists=True",
        Setting::OnCollisionSuffix => r#"on_collision="suffix""#,
        Setting::ExtraDrop => r#"extra="drop""#,
        Setting::ExtraKeep => r#"extra="keep""#,
        Setting::MatchById => r#"match="id""#,
        Setting::MatchByName => r#"match="name""#,
        Setting::InputFormat => "source_format=",
        Setting::OutputFormat => "target_format=",
        Setting::Schema => "schema=",
        Setting::InPlace => "rewrite_in_place()",
        Setting::Overwrite => "overwrite=True",
        Setting::Resume => "resume=True",
        Setting::PatchFooter => "patch_footer=True",
        Setting::CsvRaw => "csv_raw=True",
        Setting::EpochUnit => "epoch_unit=",
        Setting::HashKeyEnv => "hash_key_env=",
        Setting::Type => "types=",
        Setting::OnConflictError => r#"on_conflict="error""#,
        Setting::PartitionColumns => "partition_columns=True",
        Setting::FilenameColumn => "filename_column=",
        Setting::SingleFile => "single_file=True",
        Setting::TargetFileSize => "target_file_size=",
        Setting::RowGroupSize => "row_group_size=",
        Setting::Compression => "compression=",
        Setting::Verify => "verify=True",
        Setting::OnInvalidNull => r#"on_invalid="null""#,
        Setting::KeyField => "key_field=",
        Setting::ValueField => "value_field=",
        Setting::Index => "index=",
        Setting::Key => "keys=",
        Setting::RootName => "root_name=",
        Setting::Ddl => "ddl=True",
        Setting::TableVersion => "table_version=",
        Setting::Incremental => "incremental=True",
    };
    text.to_owned()
}

/// Returns the text of `hint`, with its settings in their Python spelling.
pub(crate) fn render_hint(hint: &Hint) -> String {
    hint.render(format_setting)
}
