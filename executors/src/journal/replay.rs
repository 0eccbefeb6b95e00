//! Feeding a journal's inputs to a fresh machine, and comparing its answers with the recorded ones.

use std::collections::HashMap;

use trialrun_core::{
    internal::{LaunchOrder, PendingItems},
    machine::{Action, Config, Growable, Interrupt, Machine, Next},
    plan::Plan,
    time::Instant,
};

use super::{
    StateMachineCall,
    format::{Header, MACHINE_VERSION, MachineStart, RecordedJsonItem},
};
use crate::Json;

#[derive(Debug, Default)]
pub(super) struct ReplayCheck {
    /// `None` for another version of the machine, and after a divergence.
    run: Option<Box<ReplayedRun>>,
    /// The first line that differs, and how.
    pub divergence: Option<(u64, String)>,
}

#[derive(Debug)]
struct ReplayedRun {
    machine: Machine<Growable, PendingItems>,
    /// The steps under way, by sequence.
    under_way: HashMap<u32, Action>,
}

impl ReplayCheck {
    pub(super) fn begin<'a>(
        &mut self,
        begin: &MachineStart,
        header: &Header,
        plan: &Plan<Json>,
        earlier: impl Iterator<Item = &'a RecordedJsonItem>,
        line: u64,
    ) {
        self.run = None;
        if begin.machine != MACHINE_VERSION || self.divergence.is_some() {
            return;
        }
        let start = || {
            let config: Config = begin.config.parse().map_err(|e| e.to_string())?;
            let order =
                header.runner.may_stop_early.then(|| match header.runner.cases_take_turns {
                    true => LaunchOrder::in_turns(plan, header.seed),
                    false => LaunchOrder::new(plan, header.seed),
                });
            let pending = PendingItems::new(plan, order, header.shard);
            Machine::new(config, pending.after(earlier, begin.launches_fresh))
                .map_err(|e| e.to_string())
        };
        match start() {
            Ok(machine) => {
                self.run = Some(Box::new(ReplayedRun { machine, under_way: HashMap::new() }))
            }
            Err(difference) => self.diverge(line, difference),
        }
    }

    /// `call` is the recorded one, or why it cannot be read.
    pub(super) fn check(
        &mut self,
        at: Instant,
        item: Option<u32>,
        call: Result<StateMachineCall, String>,
        line: u64,
    ) {
        let Some(run) = &mut self.run else { return };
        let difference = match call {
            Err(unreadable) => unreadable,
            Ok(recorded) => match run.repeat(at, item, recorded) {
                Some(answer) if answer == (item, recorded) => return,
                Some(answer) => {
                    format!("it has {}, and the machine {}", show((item, recorded)), show(answer))
                }
                None => format!(
                    "it has {}, and the machine nothing of the kind",
                    show((item, recorded))
                ),
            },
        };
        self.diverge(line, difference);
    }

    pub(super) fn conclude(&mut self, line: u64) {
        if let Some(live) = self.run.take().map(|run| run.machine.load().live).filter(|&n| n > 0) {
            self.diverge(
                line,
                format!("the run ends while the machine has {live} items under way"),
            );
        }
    }

    fn diverge(&mut self, line: u64, difference: String) {
        (self.run, self.divergence) = (None, Some((line, difference)));
    }
}

impl ReplayedRun {
    /// Makes the recorded call, and gives the record that a run would now write for it.
    fn repeat(
        &mut self,
        at: Instant,
        item: Option<u32>,
        call: StateMachineCall,
    ) -> Option<(Option<u32>, StateMachineCall)> {
        let Self { machine, under_way } = self;
        let ticket = item.and_then(|sequence| Some(under_way.get(&sequence)?.ticket));
        match call {
            StateMachineCall::Poll(_) => {
                let action = machine.poll(at)?;
                under_way.insert(action.sequence, action);
                return Some((Some(action.sequence), StateMachineCall::Poll(action.step)));
            }
            StateMachineCall::Handle { input, .. } => {
                let action = under_way.remove(&item?)?;
                let reply = machine.handle(at, action.ticket, input).ok()?;
                if let Next::Action(next) = reply.next {
                    under_way.insert(next.sequence, next);
                }
                return Some((item, StateMachineCall::handle(action.step, input, reply)));
            }
            StateMachineCall::Signal | StateMachineCall::Abandon => {
                let (target, call) = match machine.poll_interrupt(at)? {
                    Interrupt::Signal(target) => (target, StateMachineCall::Signal),
                    Interrupt::Abandon(target) => (target, StateMachineCall::Abandon),
                };
                return Some((machine.action_in(target.slot).map(|action| action.sequence), call));
            }
            StateMachineCall::Adjust(adjustment) => machine.adjust(at, ticket?, adjustment).ok()?,
            StateMachineCall::Excuse(stall) => machine.excuse(stall, ticket).ok()?,
            StateMachineCall::Cancel => machine.cancel(at),
            StateMachineCall::StopVariant(variant) => {
                machine.retain_pending(|pending, next| pending.stop_variant(variant, next));
            }
            StateMachineCall::StopCase(start, end) => {
                machine.retain_pending(|pending, next| pending.stop_case(start..end, next));
            }
            StateMachineCall::Hold(hold) => machine.hold(at, hold),
        }
        Some((item, call))
    }
}

fn show((item, call): (Option<u32>, StateMachineCall)) -> String {
    item.map_or_else(|| format!("{call:?}"), |sequence| format!("{call:?} for item {sequence}"))
}
