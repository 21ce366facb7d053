//! The names that a script does not have to define.

/// How a built-in name comes into scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Prelude,
    /// Inside a `Timed` section only.
    Timed,
    Transparent,
    External,
}

macro_rules! builtins {
    ($($variant:ident $name:literal $origin:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Builtin {
            $($variant,)*
        }

        impl Builtin {
            pub const ALL: &[Builtin] = &[$(Builtin::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Builtin::$variant => $name,)*
                }
            }

            pub fn named(name: &str) -> Option<Builtin> {
                match name {
                    $($name => Some(Builtin::$variant),)*
                    _ => None,
                }
            }

            pub fn origin(self) -> Origin {
                match self {
                    $(Builtin::$variant => Origin::$origin,)*
                }
            }
        }
    };
}

builtins! {
    Int "Int" Prelude,
    Bool "Bool" Prelude,
    Char "Char" Prelude,
    Events "Events" Prelude,
    Proc "Proc" Prelude,
    True "True" Prelude,
    False "False" Prelude,
    Union "union" Prelude,
    Inter "inter" Prelude,
    Diff "diff" Prelude,
    UnionAll "Union" Prelude,
    InterAll "Inter" Prelude,
    Member "member" Prelude,
    Card "card" Prelude,
    Empty "empty" Prelude,
    ToSet "set" Prelude,
    ToSeq "seq" Prelude,
    PowerSet "Set" Prelude,
    AllSeqs "Seq" Prelude,
    Length "length" Prelude,
    Null "null" Prelude,
    Head "head" Prelude,
    Tail "tail" Prelude,
    Concat "concat" Prelude,
    Elem "elem" Prelude,
    EmptyMap "emptyMap" Prelude,
    AllMaps "Map" Prelude,
    MapFromList "mapFromList" Prelude,
    MapToList "mapToList" Prelude,
    MapLookup "mapLookup" Prelude,
    MapMember "mapMember" Prelude,
    MapDelete "mapDelete" Prelude,
    MapUpdate "mapUpdate" Prelude,
    MapUpdateMultiple "mapUpdateMultiple" Prelude,
    Productions "productions" Prelude,
    Extensions "extensions" Prelude,
    Error "error" Prelude,
    Show "show" Prelude,
    Stop "STOP" Prelude,
    Skip "SKIP" Prelude,
    Div "DIV" Prelude,
    Chaos "CHAOS" Prelude,
    Run "RUN" Prelude,
    Buffer "BUFFER" Prelude,
    WeakBuffer "WEAK_BUFFER" Prelude,
    SignalBuffer "SIGNAL_BUFFER" Prelude,
    Wait "WAIT" Timed,
    TimedPriority "timed_priority" Timed,
    Sbisim "sbisim" Transparent,
    Dbisim "dbisim" Transparent,
    Wbisim "wbisim" Transparent,
    Bbisim "bbisim" Transparent,
    Normal "normal" Transparent,
    Lazynorm "lazynorm" Transparent,
    Diamond "diamond" Transparent,
    TauLoopFactor "tau_loop_factor" Transparent,
    Explicate "explicate" Transparent,
    Lazyenumerate "lazyenumerate" Transparent,
    ModelCompress "model_compress" Transparent,
    Chase "chase" External,
    ChaseNocache "chase_nocache" External,
    Prioritise "prioritise" External,
    PrioritiseNocache "prioritise_nocache" External,
    Prioritisepo "prioritisepo" External,
    Deter "deter" External,
    Loop "loop" External,
    TraceWatchdog "trace_watchdog" External,
    FailureWatchdog "failure_watchdog" External,
    Transpose "transpose" External,
    RelationalImage "relational_image" External,
    RelationalInverseImage "relational_inverse_image" External,
    Mtransclose "mtransclose" External,
}
