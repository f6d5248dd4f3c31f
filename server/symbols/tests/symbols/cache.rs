//! The cache of decompressed sections, tried on libc's debug information.

use dlight_symbols::Folders;

use crate::project::{Project, show};

fn malloc(project: &Project, folders: Folders) -> Vec<String> {
    let libc = project.libc();
    let frames = show(&project.open(&libc).with_folders(folders).resolve(project.symbol(&libc, "malloc")));
    assert!(frames[0].starts_with("malloc malloc.c:"), "{frames:?}");
    frames
}

#[test]
fn entries_are_private_reused_and_only_of_needed_sections() {
    let project = Project::new();
    let cold = malloc(&project, project.folders());
    let entries = project.run("ls -i cache");
    assert!(entries.contains(".debug_info") && !entries.contains(".debug_loc"), "{entries}");
    assert_eq!(project.run("find cache -perm /077"), "");
    assert_eq!(malloc(&project, project.folders()), cold);
    assert_eq!(project.run("ls -i cache"), entries);
}

#[test]
fn an_entry_that_was_cut_short_is_made_again() {
    let project = Project::new();
    let cold = malloc(&project, project.folders());
    project.run("truncate -s 4096 cache/*.debug_info; truncate -s 0 cache/*.debug_line");
    assert_eq!(malloc(&project, project.folders()), cold);
}

#[test]
fn the_entries_used_longest_ago_make_room() {
    let project = Project::built_by("mkdir cache; cd cache; truncate -s 32M old new; touch -d yesterday old");
    malloc(&project, project.folders());
    assert_eq!(project.run("ls cache | grep -v debug_"), "new\n");
}

#[test]
fn a_section_larger_than_the_cache_is_not_kept() {
    let project = Project::new();
    malloc(&project, Folders { cache_limit: 1 << 20, ..project.folders() });
    let sizes = project.run("stat -c %s cache/*");
    assert!(sizes.lines().map(|size| size.parse::<u64>().unwrap()).sum::<u64>() <= 1 << 20);
}

#[test]
fn a_cache_that_cannot_be_written_is_no_error() {
    let project = Project::built_by("touch cache");
    malloc(&project, project.folders());
}
