//! What the operating system says about memory.

use std::path::Path;

use sysinfo::System;

/// Four fifths of what the machine has free, and the process's control groups and address space have room for.
pub fn default_memory_limit() -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    // Caches make the free figure far too low on some systems, and a sandbox may report nothing.
    let machine = system.available_memory().max(system.total_memory() / 4);
    let machine = if machine == 0 { u64::MAX } else { machine };
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    machine.min(cgroup_limit(&groups, "/sys/fs/cgroup".as_ref()).unwrap_or(u64::MAX)).min(address_room()) / 5
        * 4
}

/// What `ulimit -v` allows.
pub fn address_limit() -> Option<u64> {
    #[cfg(unix)]
    {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `getrlimit` only writes to the struct that it is given.
        let is_known = unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) } == 0;
        (is_known && limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
    }
    #[cfg(not(unix))]
    None
}

/// The resident bytes that are safe under that. A vector that doubles takes addresses far ahead of its memory.
fn address_room() -> u64 {
    address_limit().map_or(u64::MAX, |limit| resident() + limit.saturating_sub(sizes().0) / 3)
}

/// The least room on the way up from each of `groups`, the text of `/proc/self/cgroup`.
/// `sysinfo` reads only the root, which misses a limit set on a CI job or a systemd unit.
pub(super) fn cgroup_limit(groups: &str, mount: &Path) -> Option<u64> {
    let mut rooms = Vec::new();
    for line in groups.lines() {
        let (root, path, limits, usage) = match line.split_once(':').and_then(|line| line.1.split_once(":/"))
        {
            Some(("", path)) => {
                (mount.to_owned(), path, &["memory.max", "memory.high"][..], "memory.current")
            }
            Some(("memory", path)) => {
                (mount.join("memory"), path, &["memory.limit_in_bytes"][..], "memory.usage_in_bytes")
            }
            _ => continue,
        };
        for group in Path::new(path).ancestors() {
            let read = |file: &str| std::fs::read_to_string(root.join(group).join(file)).unwrap_or_default();
            let number = |file: &str| read(file).trim().parse::<u64>().ok();
            let used = number(usage).unwrap_or(0).saturating_sub(cached(&read("memory.stat")));
            rooms.extend(
                limits.iter().filter_map(|limit| number(limit)).map(|limit| limit.saturating_sub(used)),
            );
        }
    }
    rooms.into_iter().min()
}

/// The bytes of files in a group's `memory.stat`, which the system gives back when they are needed.
fn cached(statistics: &str) -> u64 {
    let value = |key: &str| {
        let values =
            statistics.lines().filter_map(|line| line.trim_start_matches("total_").strip_prefix(key));
        values.filter_map(|value| value.trim().parse::<u64>().ok()).max().unwrap_or(0)
    };
    value("active_file") + value("inactive_file")
}

/// Whether `extra` more bytes would take the process past `limit`. Memory that is free but still held by the
/// allocator does not count.
pub(super) fn exceeds(limit: u64, extra: u64) -> bool {
    let over = || resident().saturating_add(extra) > limit;
    over() && {
        release_freed();
        over()
    }
}

pub(super) fn resident() -> u64 {
    sizes().1
}

/// The bytes of the process's address space, and those that are resident.
#[cfg(target_os = "linux")]
fn sizes() -> (u64, u64) {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    // SAFETY: `sysconf` only reads a constant of the system.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let bytes =
        |field| statm.split(' ').nth(field).and_then(|pages| pages.parse().ok()).unwrap_or(0u64) * page;
    (bytes(0), bytes(1))
}

#[cfg(not(target_os = "linux"))]
fn sizes() -> (u64, u64) {
    let pid = sysinfo::Pid::from_u32(std::process::id());
    let mut system = System::new();
    let memory = sysinfo::ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::Some(&[pid]), false, memory);
    system.process(pid).map_or((0, 0), |process| (process.virtual_memory(), process.memory()))
}

/// Under a limit on addresses, keeps glibc from setting 64 MiB of them aside for each thread.
pub fn spare_addresses() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if address_limit().is_some() {
        // SAFETY: `mallopt` only sets a parameter of the allocator.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Hands freed memory back to the system, which glibc does not do by itself.
pub(super) fn release_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` is thread-safe and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
