//! The net that the methods are given: the subject's own, or the same with its large hubs folded.

use super::methods::hubs::Folded;
use super::methods::net::Net;
use super::methods::topology::Topology;
use super::methods::walk::Firing;
use super::subject::{Names, Subject};
use crate::check::Stop;
use crate::lts::StateId;
use crate::network::ComponentId;
use crate::session::Session;

pub struct Folding {
    folded: Folded,
    topology: Topology,
}

impl Folding {
    /// A hub is folded if it has at least so many like partners.
    pub fn new(net: &Net, partners: usize) -> Option<Folding> {
        Folded::new(net, partners).map(|folded| Folding { topology: Topology::new(&folded.net), folded })
    }
}

pub struct Reading<'a> {
    pub subject: &'a Subject,
    folding: Option<&'a Folding>,
}

impl<'a> Reading<'a> {
    pub fn new(subject: &'a Subject, folding: Option<&'a Folding>) -> Self {
        Reading { subject, folding }
    }

    fn folded(&self) -> Option<&Folded> {
        self.folding.map(|folding| &folding.folded)
    }

    pub fn is_folded(&self) -> bool {
        self.folding.is_some()
    }

    pub fn net(&self) -> &Net {
        self.folded().map_or(&self.subject.net, |folded| &folded.net)
    }

    pub fn topology(&self) -> &Topology {
        self.folding.map_or(&self.subject.topology, |folding| &folding.topology)
    }

    pub fn names<'s>(&'a self, session: &'a Session<'s>) -> Names<'a, 's> {
        self.subject.names(session, self.folded())
    }

    /// In the subject's net.
    pub fn state(&self, component: ComponentId, state: StateId) -> StateId {
        self.folded().map_or(state, |folded| folded.net[component].origins[state.index()])
    }

    /// In the subject's net.
    pub fn trace(&self, trace: Vec<Firing>) -> Result<Vec<Firing>, Stop> {
        let Some(folded) = self.folded() else { return Ok(trace) };
        folded.lift(&self.subject.net, &trace).ok_or(Stop::Unconfirmed("a hub cannot follow a trace"))
    }
}
