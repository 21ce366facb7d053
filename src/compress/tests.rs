use proptest::prelude::*;

use super::naive::class_count;
use super::*;
use crate::event::Event;
use crate::lts::naive::equivalent;
use crate::lts::random::{config, event, graph, lts};

fn compressed(method: Compression, lts: &Lts, model: Model) -> Lts {
    method.apply(lts, model, &Budget::unlimited()).unwrap()
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn bisimulations_find_the_coarsest_partition(lts in lts(12, 2)) {
        for method in [Compression::Sbisim, Compression::Bbisim, Compression::Dbisim, Compression::Wbisim] {
            prop_assert_eq!(compressed(method, &lts, Model::Failures).state_count(), class_count(&lts, method), "{:?}", method);
        }
    }

    #[test]
    fn every_compression_preserves_its_models(lts in lts(9, 2)) {
        for (_, method) in Compression::NAMES {
            prop_assert!(equivalent(&lts, &compressed(method, &lts, Model::Traces), Model::Traces), "{:?}", method);
            let result = compressed(method, &lts, Model::Failures);
            for model in Model::ALL.into_iter().filter(|model| method.is_bisimulation() || !model.is_finer_than_failures()) {
                prop_assert!(equivalent(&lts, &result, model), "{:?} in {:?}", method, model);
            }
        }
    }

    #[test]
    fn a_trace_normal_form_is_deterministic_and_diamond_never_grows(lts in lts(9, 2)) {
        let normal = compressed(Compression::Normal, &lts, Model::Traces);
        let is_deterministic = |state| normal.is_stable(state) && normal.edges(state).windows(2).all(|pair| pair[0].event != pair[1].event);
        prop_assert!(normal.states().all(is_deterministic));
        prop_assert!(compressed(Compression::Diamond, &lts, Model::Failures).state_count() <= lts.state_count());
    }
}

#[test]
fn a_long_chain_keeps_its_visible_steps_and_loses_its_hidden_ones() {
    let edges: Vec<_> = (0..100_000)
        .map(|state| (state, if state % 2 == 0 { Event::TAU } else { event(0) }, state + 1))
        .collect();
    assert_eq!(compressed(Compression::Sbisim, &graph(&edges), Model::Failures).state_count(), 100_001);
    assert_eq!(compressed(Compression::Wbisim, &graph(&edges), Model::Failures).state_count(), 50_001);
}
