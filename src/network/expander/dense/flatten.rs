//! Multiplies out the alternatives that `AnyOf` keeps apart, since a mask needs a bit for each.

use crate::network::{Network, Rider, Rule};

/// The same rules without `AnyOf`, unless there would be more than `limit`.
pub fn flatten(rules: &[Rule], network: &Network, limit: usize) -> Option<Vec<Rule>> {
    if rules.len() > limit {
        return None;
    }
    let mut flat = Vec::new();
    for rule in rules {
        let mut ways = vec![Rule { parties: rule.parties.clone(), riders: Vec::new(), event: rule.event }];
        for rider in &rule.riders {
            if let Rider::AnyOf(group) = rider {
                let members = flatten(&network.groups[group.index()], network, limit / ways.len().max(1))?;
                ways = ways.iter().flat_map(|way| members.iter().map(|member| way.join(member))).collect();
            } else {
                for way in &mut ways {
                    way.riders.push(rider.clone());
                }
            }
        }
        flat.append(&mut ways);
        if flat.len() > limit {
            return None;
        }
    }
    Some(flat)
}
