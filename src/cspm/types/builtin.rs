//! The types of the built-in names.

use super::table::*;
use crate::cspm::builtin::Builtin;

impl Table {
    pub fn builtin(&mut self, builtin: Builtin) -> Type {
        use Builtin::*;
        let int = self.int();
        let bool = Type::BOOL;
        let event = Type::EVENT;
        let process = Type::PROC;
        let (first, second) = match builtin {
            Stop | Skip | Div => return process,
            True | False => return bool,
            Int => return self.set(int),
            Bool => return self.set(bool),
            Char => return self.set(Type::CHAR),
            Events => return self.set(event),
            Proc => return self.set(process),
            Length | Null | Head | Tail | Concat | Error | Show => (0, 0),
            Member | Card | Empty | ToSeq | Elem | Mtransclose => (EQ, 0),
            EmptyMap | MapFromList | MapToList | MapLookup | MapMember | MapDelete | MapUpdate
            | MapUpdateMultiple => (SET, 0),
            Productions => (OPTIONAL, YIELDABLE),
            Extensions => (0, YIELDABLE),
            _ => (SET, SET),
        };
        let a = self.fresh(first);
        let b = self.fresh(second);
        let set_a = self.set(a);
        let set_b = self.set(b);
        let seq_a = self.seq(a);
        let events = self.set(event);
        let text = self.seq(Type::CHAR);
        let map = self.make(Form::Map, &[a, b]);
        let mut relation = |left, right| {
            let pair = self.make(Form::Tuple, &[left, right]);
            (self.set(pair), self.seq(pair))
        };
        let (parameters, result) = match builtin {
            EmptyMap => return map,
            Union | Inter | Diff => (vec![set_a, set_a], set_a),
            UnionAll | InterAll => (vec![self.set(set_a)], set_a),
            Member => (vec![a, set_a], bool),
            Card => (vec![set_a], int),
            Empty => (vec![set_a], bool),
            ToSet => (vec![seq_a], set_a),
            ToSeq => (vec![set_a], seq_a),
            PowerSet => (vec![set_a], self.set(set_a)),
            AllSeqs => (vec![set_a], self.set(seq_a)),
            Length => (vec![seq_a], int),
            Null => (vec![seq_a], bool),
            Head => (vec![seq_a], a),
            Tail => (vec![seq_a], seq_a),
            Concat => (vec![self.seq(seq_a)], seq_a),
            Elem => (vec![a, seq_a], bool),
            AllMaps => (vec![set_a, set_b], self.set(map)),
            MapFromList => (vec![relation(a, b).1], map),
            MapToList => (vec![map], relation(a, b).1),
            MapLookup => (vec![map, a], b),
            MapMember => (vec![map, a], bool),
            MapDelete => (vec![map, a], map),
            MapUpdate => (vec![map, a, b], map),
            MapUpdateMultiple => (vec![map, relation(a, b).1], map),
            Productions => (vec![self.dotable(&[a], b)], set_b),
            Extensions => (vec![self.dotable(&[a], b)], set_a),
            Error => (vec![text], a),
            Show => (vec![a], text),
            Chaos | Run => (vec![events], process),
            Buffer => (vec![int, relation(event, event).0], process),
            WeakBuffer => (vec![int, event, relation(event, event).0], process),
            SignalBuffer => (vec![int, event, event, relation(event, event).0], process),
            Wait => (vec![int], process),
            Prioritise | PrioritiseNocache => (vec![process, self.seq(events)], process),
            Prioritisepo => (vec![process, events, relation(event, event).0, events], process),
            TraceWatchdog | FailureWatchdog => (vec![process, events, event], process),
            Transpose => (vec![relation(a, b).0], relation(b, a).0),
            RelationalImage => (vec![relation(a, b).0], self.function(&[a], set_b)),
            RelationalInverseImage => (vec![relation(a, b).0], self.function(&[b], set_a)),
            Mtransclose => (vec![relation(a, a).0, set_a], relation(a, a).0),
            _ => (vec![process], process),
        };
        self.function(&parameters, result)
    }
}
