//! The owner, mode, access control list and extended attributes of a local output.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

/// Copies the attributes of the file at `old_path` to `file`, as far as the process may.
pub(super) fn copy_attributes(
    file: &File,
    old_metadata: &Metadata,
    old_path: &Path,
) -> io::Result<()> {
    // Only root can change the owner.
    let has_same_group = fchown(file, Some(old_metadata.uid()), Some(old_metadata.gid()))
        .or_else(|_| fchown(file, None, Some(old_metadata.gid())))
        .is_ok();
    cfg_select! {
        target_os = "linux" => { copy_extended_attributes(file, old_path)?; }
        _ => { let _ = old_path; }
    }
    let mode = if has_same_group {
        old_metadata.mode()
    } else {
        limit_group_mode(old_metadata.mode())
    };
    // File systems without modes reject setting one, and report the same mode for every file.
    if file.metadata()?.mode() == mode {
        Ok(())
    } else {
        file.set_permissions(Permissions::from_mode(mode))
    }
}

/// Copies the `user.*` attributes and the access control list of `old_path` to `file`.
#[cfg(target_os = "linux")]
fn copy_extended_attributes(file: &File, old_path: &Path) -> io::Result<()> {
    use rustix::buffer::spare_capacity;
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr, listxattr};

    const ACCESS_CONTROL_LIST: &[u8] = b"system.posix_acl_access";
    /// The kernel's limit for a list of names, and for a value.
    const MAX_SIZE: usize = 64 << 10;

    let mut names = Vec::with_capacity(MAX_SIZE);
    // The call fails on a file system without extended attributes, and leaves `names` empty.
    let _ = listxattr(old_path, spare_capacity(&mut names));
    let names: Vec<_> = names.split(|&byte| byte == 0).collect();
    let copy_attribute = |name: &[u8]| {
        let mut value = Vec::with_capacity(MAX_SIZE);
        getxattr(old_path, name, spare_capacity(&mut value))?;
        fsetxattr(file, name, &value, XattrFlags::empty())
    };
    for name in names.iter().filter(|name| name.starts_with(b"user.")) {
        copy_attribute(name)?;
    }
    // The list is last, because it can remove the write permission that setting `user.*` needs.
    if names.contains(&ACCESS_CONTROL_LIST) {
        copy_attribute(ACCESS_CONTROL_LIST)?;
    } else {
        // The new file may have inherited a list from its directory.
        let _ = fremovexattr(file, ACCESS_CONTROL_LIST);
    }
    Ok(())
}

/// Keeps the group permissions of `input_metadata` from applying to another group on `file`.
pub(super) fn restrict_group(file: &File, input_metadata: &Metadata) -> io::Result<()> {
    if limit_group_mode(input_metadata.mode()) & 0o040 == input_metadata.mode() & 0o040 {
        return Ok(());
    }
    let metadata = file.metadata()?;
    if metadata.gid() == input_metadata.gid()
        || fchown(file, None, Some(input_metadata.gid())).is_ok()
    {
        return Ok(());
    }
    file.set_permissions(Permissions::from_mode(limit_group_mode(metadata.mode())))
}

/// Returns `mode` with the group's permissions limited to those of other users.
fn limit_group_mode(mode: u32) -> u32 {
    mode & (!0o070 | (mode & 0o007) << 3)
}
