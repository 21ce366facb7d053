use proptest::prelude::*;

use super::aut::{self, Labels};
use super::random::{config, lts, similar_pair};
use super::refine::refines;
use super::*;
use crate::budget::Budget;
use crate::event::Model;

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn antichains_agree_with_the_definition_of_each_model((one, other) in prop_oneof![similar_pair(7, 2), (lts(5, 2), lts(5, 2))]) {
        for (spec, implementation) in [(&one, &other), (&other, &one)] {
            for model in Model::ALL {
                let comparison = refines(spec, implementation, model, &Budget::unlimited()).unwrap();
                prop_assert_eq!(comparison.counterexample.is_none(), naive::refines(spec, implementation, model), "{:?}", model);
            }
        }
    }

    #[test]
    fn divergent_states_are_those_with_endless_hidden_paths(lts in lts(8, 1)) {
        let expected: Vec<bool> = lts.states().map(|state| naive::diverges(&lts, &[state].into())).collect();
        prop_assert_eq!(lts.divergent_states(), expected);
    }

    #[test]
    fn a_graph_survives_being_written_and_read_in_any_order(lts in lts(8, 1)) {
        let mut text = Vec::new();
        aut::write(&lts, &["τ", "✓", "", "c.(1, \"x\")"].map(str::to_owned), &[], &mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        let mut lines: Vec<&str> = text.lines().collect();
        lines[1..].reverse();
        for text in [&text, &lines.join("\r\n")] {
            prop_assert_eq!(&aut::read(text, &mut Labels::new(&[]), &Budget::unlimited()).unwrap(), &lts);
        }
    }
}
