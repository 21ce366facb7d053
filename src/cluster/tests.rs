use super::simulated::{clusters, on_ranks};
use super::*;

/// One job, in which each rank does some work. Gives that result, and the job's cause.
fn job<T: Send>(size: usize, work: impl Fn(&Cluster) -> T + Sync) -> Vec<(T, Option<Spent>)> {
    on_ranks(size, |cluster| {
        cluster.begin(7).unwrap();
        cluster.watch(&Budget::unlimited());
        (work(cluster), cluster.end(None))
    })
}

#[test]
fn a_round_gives_all_the_words_in_the_order_of_the_ranks() {
    for (all, cause) in job(3, |cluster| cluster.gather(1, vec![9; cluster.rank.index()])) {
        assert_eq!((all, cause), (Ok(vec![vec![], vec![9], vec![9, 9]]), None));
    }
}

#[test]
fn the_cause_of_one_rank_reaches_all() {
    let results = job(3, |cluster| match cluster.rank {
        Rank(2) => Err(cluster.fail(Spent::Memory)),
        _ => cluster.gather(1, Vec::new()),
    });
    for (result, cause) in results {
        assert!(result.is_err());
        assert_eq!(cause, Some(Spent::OnRank(2, Box::new(Spent::Memory))));
    }
}

#[test]
fn ranks_at_different_steps_do_not_wait_for_each_other() {
    for (result, cause) in job(3, |cluster| cluster.gather(cluster.rank.0.min(1).into(), Vec::new())) {
        assert_eq!((result, cause), (Err(Cluster::out_of_step()), Some(Cluster::out_of_step())));
    }
}

#[test]
fn a_rank_with_another_question_or_none_is_named() {
    let results = on_ranks(3, |cluster| {
        let first = cluster.begin((cluster.rank == Rank(2)).into());
        (first, (cluster.rank != Rank(1)).then(|| cluster.begin(0)))
    });
    assert_eq!(results[0], (Err(Discord::Differs(Rank(2))), Some(Err(Discord::Gone(Rank(1))))));
}

#[test]
fn a_silent_rank_is_given_up() {
    let [first, second] = clusters(2).try_into().ok().unwrap();
    thread::scope(|scope| {
        scope.spawn(move || second.begin(0).unwrap());
        first.begin(0).unwrap();
    });
    let cause = first.wait_for(|link| {
        (0..link::LONGEST_SILENCE).for_each(|_| link.tick());
        link.job.as_ref()?.cause.clone()
    });
    assert_eq!(cause, Spent::OnRank(1, Box::new(Spent::Silence)));
    assert_eq!(first.gather(1, Vec::new()), Err(cause.clone()));
    assert_eq!(first.end(None), Some(cause));
    assert_eq!(first.begin(0), Err(Discord::Gone(Rank(1))));
    first.close();
}
