use super::*;

fn wait_until_spent(budget: &Budget) -> Spent {
    loop {
        match budget.poll() {
            Ok(()) => thread::sleep(Duration::from_millis(1)),
            Err(spent) => return spent,
        }
    }
}

#[test]
fn the_watcher_sees_time_and_memory() {
    let roomy =
        Budget::new(&Limits { time: Some(Duration::MAX), memory: Some(u64::MAX), ..Limits::default() });
    let short = Budget::new(&Limits { time: Some(Duration::from_millis(1)), ..Limits::default() });
    assert_eq!(wait_until_spent(&short), Spent::Time);
    let small = Budget::new(&Limits { memory: Some(1), ..Limits::default() });
    assert_eq!(wait_until_spent(&small), Spent::Memory);
    assert_eq!(small.memory_left(), Some(0));
    assert_eq!(roomy.poll(), Ok(()));
}

#[test]
fn a_refusal_leaves_the_budget_unspent() {
    let budget = Budget::new(&Limits { states: Some(10), memory: Some(1 << 40), ..Limits::default() });
    assert_eq!(budget.reserve(usize::MAX), Err(Spent::Memory));
    assert_eq!(budget.count_states(11), Err(Spent::States));
    assert_eq!(budget.reserve(1 << 24), Ok(()));
    assert_eq!(budget.count_states(10), Ok(()));
    budget.enter(Phase::Searching);
    let progress = budget.clone().progress();
    assert_eq!((progress.phase, progress.states), (Phase::Searching, 10));
    assert!(progress.resident_bytes > 0);
}

#[test]
fn an_interrupt_spends_present_and_later_budgets() {
    let registry = Registry::new();
    let present = Budget::unlimited();
    let later = Budget::unlimited();
    registry.add(&present.shared);
    assert_eq!(present.poll(), Ok(()));
    registry.interrupt();
    registry.add(&later.shared);
    assert_eq!((present.poll(), later.poll()), (Err(Spent::Interrupt), Err(Spent::Interrupt)));
}

#[test]
fn the_tightest_control_group_above_the_process_counts() {
    let mount = tempfile::tempdir().unwrap();
    let limits =
        [("ci/job/memory.max", "max"), ("ci/memory.max", "500"), ("memory/memory.limit_in_bytes", "700")];
    for (file, limit) in limits {
        let file = mount.path().join(file);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, format!("{limit}\n")).unwrap();
    }
    assert_eq!(memory::cgroup_limit("0::/ci/job\n", mount.path()), Some(500));
    assert_eq!(memory::cgroup_limit("5:cpu:/ci\n4:memory:/docker/1\n", mount.path()), Some(700));
    assert_eq!(memory::cgroup_limit("0::/\n", mount.path()), None);
}
