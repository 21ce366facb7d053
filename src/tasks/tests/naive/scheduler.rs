//! Who moves next, and how far.

use super::*;

impl<'t> Machine<'t> {
    fn is_ready(&self, state: &State, me: usize) -> bool {
        let thread = &state.threads[me];
        let Some(waiting) = &thread.waiting else { return !thread.work.is_empty() };
        let can_go = match (waiting.operation, thread.work.last()) {
            ("await", Some(Work::Operate(call))) => self.peek(state, me, &call.0.arguments[0]) != Ok(0),
            ("wait", _) => state.memory[&waiting.cell] > 0,
            ("lock", _) => state.memory[&waiting.cell] == 0,
            _ => waiting.is_woken,
        };
        can_go || waiting.ticks == Some(0)
    }

    /// Who holds the mutex that the thread waits for.
    fn holder(&self, state: &State, me: usize) -> Option<usize> {
        let waiting = state.threads[me].waiting.as_ref().filter(|waiting| waiting.operation == "lock")?;
        usize::try_from(state.memory[&waiting.cell] - 1).ok()
    }

    pub(super) fn highest(&self, state: &State, among: impl Fn(usize) -> bool) -> Vec<usize> {
        let all = 0..self.threads.len();
        let mut ranks = Vec::from_iter(
            self.threads
                .iter()
                .map(|(routine, _)| (routine.is_handler, routine.priority.as_ref().map_or(0, constant))),
        );
        for me in all.clone().cycle().take(all.len() * all.len()) {
            let inherits =
                |waiting: &Waiting| matches!(self.sort(waiting.cell.0), Some(Sort::Mutex { inherits: true }));
            if let Some(holder) =
                self.holder(state, me).filter(|_| state.threads[me].waiting.as_ref().is_some_and(inherits))
            {
                ranks[holder] = ranks[holder].max(ranks[me]);
            }
        }
        let top = all.clone().filter(|&me| among(me)).map(|me| ranks[me]).max();
        all.filter(|&me| among(me) && Some(ranks[me]) == top).collect()
    }

    /// Whether some task waits for a mutex that can never be free.
    pub fn is_doomed(&self, state: &State) -> bool {
        let next = |me: usize| {
            self.holder(state, me)
                .filter(|_| state.threads[me].waiting.as_ref().is_some_and(|waiting| waiting.ticks.is_none()))
        };
        (0..self.threads.len()).any(|me| {
            let chain = Vec::from_iter(
                std::iter::successors(next(me), |&holder| next(holder)).take(self.threads.len() + 1),
            );
            chain.len() > self.threads.len()
                || chain
                    .last()
                    .is_some_and(|&last| !self.is_handler(last) && state.threads[last].work.is_empty())
        })
    }

    /// Whether a task can move, or all have ended.
    pub fn is_alive(&self, state: &State) -> bool {
        let mut tasks = (0..self.threads.len()).filter(|&me| !self.is_handler(me));
        self.highest(state, |me| self.is_ready(state, me)).iter().any(|&me| !self.is_handler(me))
            || tasks.all(|me| state.threads[me].work.is_empty())
    }

    pub fn successors(&self, state: &State<'t>, faults: &mut Vec<Fault>) -> Vec<State<'t>> {
        let running = self.highest(state, |me| self.is_ready(state, me));
        let mut successors = Vec::from_iter(running.iter().flat_map(|&me| self.step(state, me, faults)));
        let priority = |me: usize| self.threads[me].0.priority.as_ref().map_or(0, constant);
        let handlers = || (0..self.threads.len()).filter(|&me| self.is_handler(me));
        for me in handlers().filter(|&me| !state.threads[me].is_masked && state.threads[me].rest == 0) {
            if handlers().all(|other| state.threads[other].work.is_empty() || priority(other) < priority(me))
            {
                let mut next = state.clone();
                self.launch(&mut next, me);
                next.threads[me].rest = self.threads[me].0.gap.as_ref().map_or(0, constant);
                successors.push(next);
            }
        }
        if running.is_empty() {
            let mut later = state.clone();
            for thread in &mut later.threads {
                thread.rest = (thread.rest - 1).max(0);
                thread
                    .waiting
                    .iter_mut()
                    .flat_map(|waiting| &mut waiting.ticks)
                    .for_each(|ticks| *ticks -= 1);
            }
            successors.push(later);
        }
        successors
    }

    fn step(&self, state: &State<'t>, me: usize, faults: &mut Vec<Fault>) -> Vec<State<'t>> {
        let mut first = state.clone();
        first.threads[me].uses.clear();
        let mut pending = vec![(first, false)];
        let mut ended = Vec::new();
        while let Some((mut state, mut has_raced)) = pending.pop() {
            let work = state.threads[me].work.pop().unwrap();
            let is_cut = work == Work::Cut && !state.threads[me].is_atomic();
            let known = faults.len();
            let flow = self.perform(&mut state, me, work, faults);
            has_raced |= faults.len() > known;
            match flow {
                Err(fault) => faults.push(fault),
                Ok(Flow::Forks(states)) => pending.extend(states.into_iter().map(|state| (state, has_raced))),
                Ok(Flow::Goes) if !is_cut && !state.threads[me].work.is_empty() => {
                    pending.push((state, has_raced))
                }
                Ok(_) => ended.extend((!has_raced).then_some(state)),
            }
        }
        ended
    }
}
