//! The names of a program in its model. Each has a prime, so none is a keyword or a name of the kernel.

use rustc_hash::FxHashMap;

use crate::tasks::ir::{Program, RoutineId};

pub struct Names {
    pub variables: Vec<String>,
    pub locals: Vec<String>,
    pub routines: Vec<String>,
}

/// A task or handler.
pub struct Thread {
    pub routine: RoutineId,
    pub in_model: String,
    pub in_source: String,
}

impl Names {
    pub fn new(program: &Program) -> Names {
        let mut counts = FxHashMap::<String, usize>::default();
        let mut unique = |name: &str| {
            let count = counts.entry(name.to_owned()).or_default();
            *count += 1;
            if *count == 1 { format!("{name}'") } else { format!("{name}_{count}''") }
        };
        Names {
            routines: program.routines.iter().map(|routine| unique(&routine.name)).collect(),
            variables: program.variables.iter().map(|variable| unique(&variable.name)).collect(),
            locals: program.locals.iter().map(|local| unique(local.name.as_deref().unwrap_or("v"))).collect(),
        }
    }

    /// In the order of their numbers, from 1.
    pub fn threads(&self, program: &Program) -> Vec<Thread> {
        let mut threads = Vec::new();
        for ((declared, name), routine) in
            program.routines.iter().zip(&self.routines).zip((0..).map(RoutineId))
        {
            match declared.instances {
                None => {
                    threads.push(Thread { routine, in_model: name.clone(), in_source: declared.name.clone() })
                }
                Some((count, _)) => threads.extend((0..count).map(|index| Thread {
                    routine,
                    in_model: format!("{name}.{index}"),
                    in_source: format!("{}[{index}]", declared.name),
                })),
            }
        }
        threads
    }
}
