//! What an apply has begun to create. It is stored until the state has all of that, for when the keeper dies too.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::backend::terraform::messages::{Action, Message};
use crate::backend::terraform::state::State;
use crate::engine::decode;
use crate::sdk::Result;
use crate::state::Attachments;

const ATTACHMENT: &str = "journal";

/// It is part of the state format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Journal {
    /// The addresses that the plan creates.
    planned: Vec<String>,
    /// Those whose create has started, each with its id once it has one.
    begun: BTreeMap<String, Option<String>>,
    /// The ids of those that were deleted to be replaced.
    replaced: BTreeMap<String, String>,
}

impl Journal {
    pub fn of_plan(planned: Vec<String>) -> Journal {
        Journal { planned, ..Journal::default() }
    }

    /// `Some` if an apply has not ended in order.
    pub fn find(attachments: &Attachments) -> Result<Option<Journal>> {
        let Some(bytes) = attachments.get(ATTACHMENT)? else { return Ok(None) };
        Ok(Some(decode("the record of an apply", &serde_json::from_slice(&bytes).unwrap_or_default())?))
    }

    /// `None` drops it.
    pub async fn save(journal: Option<&Journal>, attachments: &Attachments) -> Result<()> {
        Ok(attachments.set(ATTACHMENT, journal.map(super::line).as_deref()).await?)
    }

    /// Tells whether the message was news.
    pub fn note(&mut self, message: Message) -> bool {
        match message {
            Message::ApplyStart { hook } | Message::ApplyComplete { hook } if hook.action == Action::Create => {
                self.begun.insert(hook.resource.addr, hook.id_value);
            }
            Message::ApplyStart { hook }
                if hook.action == Action::Delete && self.planned.contains(&hook.resource.addr) =>
            {
                self.replaced.extend(hook.id_value.map(|id| (hook.resource.addr, id)));
            }
            _ => return false,
        }
        true
    }

    /// What may exist and is not in the state, each with its id if that is known.
    pub fn lacking(&self, state: Option<&State>) -> Vec<String> {
        let held: HashMap<_, _> =
            state.map(State::managed).unwrap_or_default().into_iter().map(|one| (one.address, one.id)).collect();
        let is_lacking = |address: &String, id: Option<&String>| match held.get(address).map(Option::as_ref) {
            None => true,
            Some(held) if id.is_some() => held.is_some() && held != id,
            Some(held) => held.is_some() && held == self.replaced.get(address),
        };
        let begun = self.begun.iter().filter(|(address, id)| is_lacking(address, id.as_ref()));
        let begun: Vec<_> = begun
            .map(|(address, id)| id.as_ref().map_or(address.clone(), |id| format!("{address} (id {id})")))
            .collect();
        if !self.begun.is_empty() {
            return begun;
        }
        // The keeper may have lost the store before it could record a start.
        self.planned.iter().filter(|address| is_lacking(address, None)).cloned().collect()
    }
}
