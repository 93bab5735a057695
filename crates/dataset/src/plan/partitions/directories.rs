//! Maps the directories of inputs to those of their outputs.

use std::collections::BTreeMap;

use nestwright_io::storage::Location;

use super::keys::KeyTargets;
use crate::table::directory::MirroredDirectory;
use crate::table::partition_path::Partition;

/// Renames and removes partition directories, and records the directories that result.
pub(crate) struct DirectoryMapper {
    targets: KeyTargets,
    /// Whether a directory that is not a partition is part of the output's paths.
    keeps_other_directories: bool,
    /// The first input directory of each output directory. Both are relative to their roots.
    input_by_output: BTreeMap<String, String>,
}

impl DirectoryMapper {
    pub(crate) fn new(targets: KeyTargets, keeps_other_directories: bool) -> Self {
        Self {
            targets,
            keeps_other_directories,
            input_by_output: BTreeMap::new(),
        }
    }

    /// Returns whether two input directories can have the same output directory because a key
    /// leaves the paths.
    pub(crate) fn removes_key(&self) -> bool {
        self.targets.values().any(Option::is_none)
    }

    /// Returns the output directory of the file at `relative_path`. It is empty or ends with `/`.
    ///
    /// An unchanged key keeps its percent-encoding.
    pub(crate) fn map_directory(&mut self, relative_path: &str) -> String {
        let mut output = String::new();
        let mut start = 0;
        for (end, _) in relative_path.match_indices('/') {
            let name = &relative_path[start..end];
            start = end + 1;
            match Partition::parse(name) {
                None if self.keeps_other_directories => output += name,
                None => continue,
                Some(partition) => match self.targets.get(&*partition.key) {
                    Some(None) => continue,
                    Some(Some(new_name)) if *new_name != partition.key => {
                        output += &format!("{new_name}={}", partition.encoded_value);
                    }
                    _ => output += name,
                },
            }
            if !self.input_by_output.contains_key(&output) {
                let input = relative_path[..end].to_owned();
                self.input_by_output.insert(output.clone(), input);
            }
            output.push('/');
        }
        output
    }

    /// Returns `output_root`, and then each mapped directory before those inside it.
    pub(crate) fn into_directories(
        self,
        input_root: Option<&Location>,
        output_root: &Location,
    ) -> Vec<MirroredDirectory> {
        let mut directories = vec![MirroredDirectory {
            output: output_root.clone(),
            input: input_root.cloned(),
        }];
        for (output_path, input_path) in self.input_by_output {
            directories.push(MirroredDirectory {
                output: output_root.join(&output_path),
                input: input_root.map(|root| root.join(&input_path)),
            });
        }
        directories
    }
}
