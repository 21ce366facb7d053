//! What the operating system says about memory.

use sysinfo::System;

/// Four fifths of what the machine has free and the process's control groups allow.
pub fn default_memory_limit() -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    // Caches make the free figure far too low on some systems, and a sandbox may report nothing.
    let machine = system.available_memory().max(system.total_memory() / 4);
    let machine = if machine == 0 { u64::MAX } else { machine };
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    machine.min(cgroup_limit(&groups, "/sys/fs/cgroup".as_ref()).unwrap_or(u64::MAX)) / 5 * 4
}

/// The tightest limit on the way up from each of `groups`, the text of `/proc/self/cgroup`.
/// `sysinfo` reads only the root, which misses a limit set on a CI job or a systemd unit.
pub(super) fn cgroup_limit(groups: &str, mount: &std::path::Path) -> Option<u64> {
    let files = groups.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        match controllers {
            "" => Some((mount.to_owned(), path, "memory.max")),
            "memory" => Some((mount.join("memory"), path, "memory.limit_in_bytes")),
            _ => None,
        }
    });
    files
        .flat_map(|(root, path, file)| {
            std::path::Path::new(path).ancestors().map(move |up| root.join(up).join(file))
        })
        .filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok())
        .min()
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

#[cfg(target_os = "linux")]
pub(super) fn resident() -> u64 {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages: u64 = statm.split(' ').nth(1).and_then(|pages| pages.parse().ok()).unwrap_or(0);
    // SAFETY: `sysconf` only reads a constant of the system.
    pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64
}

#[cfg(not(target_os = "linux"))]
pub(super) fn resident() -> u64 {
    let pid = sysinfo::Pid::from_u32(std::process::id());
    let mut system = System::new();
    let memory = sysinfo::ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::Some(&[pid]), false, memory);
    system.process(pid).map_or(0, sysinfo::Process::memory)
}

/// Hands freed memory back to the system, which glibc does not do by itself.
pub(super) fn release_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` is thread-safe and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
