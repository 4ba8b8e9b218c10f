//! The memory that Linux's control groups leave to this process. Containers, Slurm and systemd all set limits there.
//!
//! A limit may sit on any group above the process's own, and then counts the siblings' memory too. `sysinfo` gives up
//! where a group has no memory controller of its own, and takes the file cache for used, so the files are read here.

use std::fs::read_to_string;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Copy)]
enum Version {
    One,
    Two,
}

/// Where some part of the tree of groups appears as folders.
struct Mount {
    version: Version,
    /// The group at the top. In a container it is not the root of the tree.
    group: PathBuf,
    folder: PathBuf,
}

/// The least room under any limit, in bytes. `process` is a folder such as `/proc/self`.
pub(super) fn room(process: &Path) -> Option<u64> {
    let memberships = read_to_string(process.join("cgroup")).ok()?;
    let mounts = std::fs::read(process.join("mountinfo")).ok()?;
    String::from_utf8_lossy(&mounts).lines().filter_map(|line| Mount::parse(line)?.room(&memberships)).min()
}

impl Mount {
    /// Reads a line of `mountinfo`, if it mounts groups that can limit memory.
    fn parse(line: &str) -> Option<Self> {
        let (place, file_system) = line.split_once(" - ")?;
        let version = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => Version::Two,
            ["cgroup", _, options] if lists_memory(options) => Version::One,
            _ => return None,
        };
        let mut paths = place.split(' ').skip(3).map(unescape);
        Some(Self { version, group: paths.next()?, folder: paths.next()? })
    }

    fn room(&self, memberships: &str) -> Option<u64> {
        let own_group = memberships.lines().find_map(|line| self.version.group_in(line))?;
        let below_top = own_group.strip_prefix(&self.group).ok()?;
        // A group outside the process's namespace starts with `..`, and this mount does not show it.
        if below_top.components().any(|part| part == Component::ParentDir) {
            return None;
        }
        below_top.ancestors().filter_map(|group| self.version.room_in(&self.folder.join(group))).min()
    }
}

impl Version {
    /// The group that a line of `/proc/self/cgroup` names, if the line is about this version's memory.
    fn group_in(self, line: &str) -> Option<&Path> {
        let (_hierarchy, rest) = line.split_once(':')?;
        let (controllers, group) = rest.split_once(':')?;
        let applies = match self {
            Self::One => lists_memory(controllers),
            Self::Two => controllers.is_empty(),
        };
        applies.then_some(Path::new(group))
    }

    /// A group's limit less what it holds, without the file cache, which the system gives up on demand.
    fn room_in(self, folder: &Path) -> Option<u64> {
        let statistics = read_to_string(folder.join("memory.stat")).unwrap_or_default();
        let statistic = |name: &str| -> Option<u64> {
            statistics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
        };
        // With no limit, version 2 writes `max`, and version 1 a huge number.
        let number_in = |name: &str| -> Option<u64> { read_to_string(folder.join(name)).ok()?.trim().parse().ok() };
        let limit = match self {
            // The first also covers the groups above a container's mount.
            Self::One => statistic("hierarchical_memory_limit").or_else(|| number_in("memory.limit_in_bytes"))?,
            Self::Two => number_in("memory.max")?,
        };
        let held = match self {
            Self::One => ["total_rss", "total_shmem"],
            Self::Two => ["anon", "shmem"],
        };
        Some(limit.saturating_sub(held.into_iter().filter_map(statistic).sum()))
    }
}

fn lists_memory(controllers: &str) -> bool {
    controllers.split(',').any(|name| name == "memory")
}

/// `mountinfo` writes four characters in octal. The backslash is common in the names of systemd's units.
fn unescape(path: &str) -> PathBuf {
    path.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\012", "\n").replace(r"\134", r"\").into()
}

#[cfg(all(test, unix))]
mod tests {
    use super::room;

    /// The room on a mock system. `@` in `mounts` stands for the folder that holds `files`.
    fn room_with(memberships: &str, mounts: &str, files: &[(&str, &str)]) -> Option<u64> {
        let folder = tempfile::tempdir().unwrap();
        let mounts = mounts.replace('@', folder.path().to_str().unwrap());
        for (name, contents) in [&[("cgroup", memberships), ("mountinfo", &mounts)], files].concat() {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, contents).unwrap();
        }
        room(folder.path())
    }

    const UNIFIED: &str = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / @/v2 rw shared:4 - cgroup2 cgroup2 rw\n";

    #[test]
    fn the_tightest_ancestor_counts_with_all_that_it_holds() {
        let files = [
            ("v2/slurm/memory.max", "9000\n"),
            ("v2/slurm/job/memory.max", "4000\n"),
            ("v2/slurm/job/memory.stat", "anon_thp 7\nanon 2500\nfile 1400\nshmem 100\n"),
            ("v2/slurm/job/step/memory.max", "3000\n"),
            ("v2/slurm/job/step/memory.stat", "anon 10\n"),
            ("v2/slurm/job/step/user/memory.max", "max\n"),
            ("v2/slurm/other/memory.max", "1\n"),
        ];
        // The task's own group has no memory controller.
        assert_eq!(room_with("0::/slurm/job/step/user/task\n", UNIFIED, &files), Some(1400));
        assert_eq!(room_with("0::/slurm\n", UNIFIED, &files), Some(9000));
        assert_eq!(room_with("0::/\n", UNIFIED, &files), None);
    }

    #[test]
    fn version_1_is_found_beside_version_2_and_other_controllers() {
        let memberships = "5:cpu:/other\n4:cpuset,memory:/slurm/job/step\n0::/other\n";
        let mounts = format!(
            "{UNIFIED}31 22 0:27 / @/cpu rw - cgroup cgroup rw,cpu\n\
             32 22 0:28 / @/v1 rw - cgroup none rw,cpuset,memory\n"
        );
        let files = [
            ("v1/memory.limit_in_bytes", "9223372036854771712\n"),
            ("v1/other/memory.limit_in_bytes", "1\n"),
            ("v1/slurm/job/memory.limit_in_bytes", "4000\n"),
            ("v1/slurm/job/memory.stat", "rss 0\ntotal_cache 2000\ntotal_rss 1000\ntotal_shmem 50\n"),
            ("v1/slurm/job/step/memory.limit_in_bytes", "9223372036854771712\n"),
        ];
        assert_eq!(room_with(memberships, &mounts, &files), Some(2950));
    }

    #[test]
    fn a_container_sees_its_own_group_at_the_top() {
        let files = [("v2/memory.max", "500\n"), ("v2/memory.stat", "anon 600\n")];
        assert_eq!(room_with("0::/\n", UNIFIED, &files), Some(0));
        assert_eq!(room_with("0::/../elsewhere\n", UNIFIED, &files), None);

        let mounts = r"32 22 0:28 /pod\134x2d1/box @/my\040groups rw - cgroup cgroup rw,memory";
        let files = [
            ("my groups/memory.limit_in_bytes", "9223372036854771712\n"),
            ("my groups/memory.stat", "hierarchical_memory_limit 800\ntotal_rss 100\n"),
        ];
        assert_eq!(room_with(r"4:memory:/pod\x2d1/box", mounts, &files), Some(700));
        assert_eq!(room_with("4:memory:/another", mounts, &files), None);
    }
}
