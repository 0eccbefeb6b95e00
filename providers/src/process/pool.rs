//! Carries out what the dispatcher decides, and tells it what the workers do.

use std::{
    collections::{HashMap, VecDeque},
    future::poll_fn,
    num::NonZero,
    path::PathBuf,
    task::{Context, Poll, Waker},
    thread,
    time::Instant,
};

use async_io::Timer;
use event_listener::EventListener;
use futures::FutureExt;
use parking_lot::Mutex;
use trialrun::Error;

use super::{
    attempt_dirs,
    capacity::FREED,
    connection::Connection,
    dispatch::{Action, Dispatcher, Fault, Rules, Time, Update, WorkerId},
    link::{Link, Setup},
    logs::Origin,
    protocol::{self, RequestId},
    wakeups::Wakeups,
};

pub(super) struct Pool {
    state: Mutex<State>,
    wakeups: Wakeups,
}

struct State {
    setup: Setup,
    dispatcher: Dispatcher,
    connections: HashMap<WorkerId, Connection>,
    requests: HashMap<RequestId, (Request, VecDeque<Update>)>,
    began: Instant,
    timer: Timer,
    timer_set_for: Time,
    /// Set while a worker waits for the system to have room.
    freed: Option<EventListener>,
    refusals: u32,
    has_replied: bool,
    wakeups: Wakeups,
    waker: Waker,
    /// Those that wait for the pool as a whole, and not for a request.
    watchers: Vec<u64>,
}

pub(super) struct Request {
    pub line: Vec<u8>,
    pub origin: Origin,
    /// A folder to empty if the request has to be sent again.
    pub own_dir: Option<PathBuf>,
}

/// A place among those that wait on the pool. Dropping it gives up its request, if it has one.
pub(super) struct Ticket<'a> {
    pool: &'a Pool,
    id: u64,
    has_waited: bool,
}

impl Pool {
    pub(super) fn new(setup: Setup) -> Self {
        let rules = Rules {
            in_flight: setup.in_flight,
            start_timeout: setup.start_timeout,
            is_socket: setup.socket.is_some(),
            cores: thread::available_parallelism().map_or(1, NonZero::get),
        };
        let wakeups = Wakeups::default();
        let state = State {
            setup,
            dispatcher: Dispatcher::new(rules),
            connections: HashMap::new(),
            requests: HashMap::new(),
            began: Instant::now(),
            timer: Timer::never(),
            timer_set_for: Time::MAX,
            freed: None,
            refusals: 0,
            has_replied: false,
            waker: wakeups.waker(None),
            wakeups: wakeups.clone(),
            watchers: Vec::new(),
        };
        Self { state: Mutex::new(state), wakeups }
    }

    /// Also says whether the request is [running](Update::Running) already. Nothing is written until
    /// the ticket has waited once, so requests that are ready together share a write.
    pub(super) fn submit(&self, id: RequestId, request: Request) -> (Ticket<'_>, bool) {
        let mut state = self.state.lock();
        state.requests.insert(id, (request, VecDeque::new()));
        state.dispatcher.submit(id);
        state.perform_actions();
        let updates = &mut state.requests.get_mut(&id).expect("it was just added").1;
        let is_running = matches!(updates.front(), Some(Update::Running));
        updates.drain(..usize::from(is_running));
        (Ticket { pool: self, id, has_waited: false }, is_running)
    }

    /// Waits until the socket can serve no more. `id` is one that no request has.
    pub(super) async fn lost(&self, id: u64) -> Error {
        self.watch(id, Dispatcher::connect, |dispatcher| dispatcher.lost().cloned()).await
    }

    /// Lets the workers exit. `id` is one that no request has.
    pub(super) async fn close(&self, id: u64) {
        self.watch(id, Dispatcher::close, |it| (!it.is_closing()).then_some(())).await;
    }

    /// Gives the dispatcher an input, and waits for a result that follows from the end of a worker.
    async fn watch<T>(
        &self,
        id: u64,
        input: fn(&mut Dispatcher, Time),
        result: impl Fn(&Dispatcher) -> Option<T>,
    ) -> T {
        let mut ticket = Ticket { pool: self, id, has_waited: false };
        {
            let mut state = self.state.lock();
            let now = state.now();
            state.watchers.push(id);
            input(&mut state.dispatcher, now);
            state.perform_actions();
        }
        poll_fn(|cx| ticket.poll(cx, |state| result(&state.dispatcher))).await
    }
}

impl Ticket<'_> {
    pub(super) async fn next_update(&mut self) -> Update {
        let id = self.id;
        poll_fn(|cx| self.poll(cx, |state| state.take_update(id))).await
    }

    /// Gives up the request. The error has the likely cause of a timeout and the last logs, if there
    /// is either.
    pub(super) async fn cancel(mut self) -> Error {
        if let Some(error) = self.pool.state.lock().cancel(self.id) {
            return error;
        }
        loop {
            if let Update::Ended(reply) = self.next_update().await {
                return reply.result.err().unwrap_or_else(Error::canceled);
            }
        }
    }

    fn poll<T>(&mut self, cx: &Context<'_>, take: impl Fn(&mut State) -> Option<T>) -> Poll<T> {
        let mut state = self.pool.state.lock();
        if let Some(value) = take(&mut state) {
            return Poll::Ready(value);
        }
        if self.pool.wakeups.wait(self.id, cx.waker()) {
            if self.has_waited {
                state.do_due_work();
            } else {
                cx.waker().wake_by_ref();
            }
        }
        self.has_waited = true;
        take(&mut state).map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.watchers.retain(|id| *id != self.id);
        if state.requests.remove(&self.id).is_some() {
            let now = state.now();
            if let Some(worker) = state.dispatcher.cancel(now, self.id) {
                state.kill(worker, Fault::None);
            }
            state.perform_actions();
            state.do_due_work();
        }
        self.pool.wakeups.leave(self.id);
    }
}

impl State {
    fn now(&self) -> Time {
        self.began.elapsed()
    }

    fn take_update(&mut self, id: RequestId) -> Option<Update> {
        let update = self.requests.get_mut(&id)?.1.pop_front()?;
        if let Update::Ended(_) = update {
            self.requests.remove(&id);
        }
        Some(update)
    }

    /// `None` if the request ends only when its worker has.
    fn cancel(&mut self, id: RequestId) -> Option<Error> {
        let error = match self.dispatcher.cancel(self.now(), id) {
            Some(_) => None,
            None => {
                self.requests.remove(&id);
                let holder = self.connections.values().find(|it| it.holds(id));
                Some(holder.map_or_else(Error::canceled, |it| it.timed_out(id, self.has_replied)))
            }
        };
        self.perform_actions();
        self.do_due_work();
        error
    }

    fn do_due_work(&mut self) {
        let Some(due) = self.wakeups.take_due() else { return };
        for worker in due {
            let now = self.now();
            let Some(connection) = self.connections.get_mut(&worker) else { continue };
            let ending = connection.poll(now, &mut self.dispatcher);
            self.has_replied |= connection.has_replied;
            if let Some(ending) = ending {
                self.end(worker, |connection, has_replied| connection.explain(ending, has_replied));
            }
        }
        if self.freed.as_mut().is_some_and(|it| is_ready(it, &self.waker)) {
            self.freed = None;
            self.dispatcher.handle_freed();
        }
        self.perform_actions();
        self.dispatcher.handle_timers(self.now());
        self.perform_actions();
    }

    fn perform_actions(&mut self) {
        while let Some(action) = self.dispatcher.poll_action(self.now()) {
            match action {
                Action::Start(worker) => self.start(worker),
                Action::Send(worker, id) => {
                    if let Some((connection, (request, _))) =
                        self.connections.get_mut(&worker).zip(self.requests.get(&id))
                    {
                        connection.send_request(id, &request.line, request.origin.clone());
                    }
                }
                Action::SendCancel(worker, id) => {
                    self.with(worker, |it| it.send(protocol::cancel(id).as_bytes()));
                }
                Action::CloseInput(worker) => self.with(worker, Connection::close_input),
                Action::Terminate(worker) => self.with(worker, Connection::terminate),
                Action::Kill(worker, fault) => self.kill(worker, fault),
                Action::Tell(id, update) => self.tell(id, update),
            }
        }
        self.set_timer();
    }

    fn set_timer(&mut self) {
        let deadline = self.dispatcher.deadline();
        if deadline == self.timer_set_for {
            return;
        }
        self.timer = self.began.checked_add(deadline).map_or_else(Timer::never, Timer::at);
        self.timer_set_for = deadline;
        if is_ready(&mut self.timer, &self.waker) {
            self.timer_set_for = Time::MAX;
            self.waker.wake_by_ref();
        }
    }

    fn with(&mut self, worker: WorkerId, act: impl FnOnce(&mut Connection)) {
        if let Some(connection) = self.connections.get_mut(&worker) {
            act(connection);
        }
    }

    fn tell(&mut self, id: RequestId, update: Update) {
        let Some((request, updates)) = self.requests.get_mut(&id) else { return };
        if let (Update::Requeued, Some(dir)) = (&update, &request.own_dir) {
            attempt_dirs::empty(dir);
        }
        updates.push_back(update);
        self.wakeups.wake(id);
    }

    fn start(&mut self, worker: WorkerId) {
        let (began, has_others) = (self.now(), self.dispatcher.has_others(worker));
        match Link::open(&self.setup, has_others, &mut self.refusals) {
            Ok(Some(link)) => {
                self.refusals = 0;
                self.dispatcher.handle_spawned(self.now() - began);
                let waker = self.wakeups.waker(Some(worker));
                self.connections.insert(worker, Connection::new(worker, link, &self.setup, waker));
            }
            Ok(None) => {
                self.dispatcher.handle_refused(self.now(), worker);
                self.freed = Some(FREED.listen());
                self.waker.wake_by_ref();
            }
            Err(error) => self.report_end(worker, error, &[]),
        }
    }

    fn kill(&mut self, worker: WorkerId, fault: Fault) {
        let limit = self.setup.start_timeout;
        self.end(worker, |it, has_replied| {
            (it.explain_kill(fault, limit, has_replied), Vec::new())
        });
    }

    /// Drops a connection, once `explain` has given its error and the requests that it had not read.
    fn end(
        &mut self,
        worker: WorkerId,
        explain: impl FnOnce(&mut Connection, bool) -> (Error, Vec<RequestId>),
    ) {
        let Some(mut connection) = self.connections.remove(&worker) else { return };
        let (error, unread) = explain(&mut connection, self.has_replied);
        drop(connection);
        self.report_end(worker, error, &unread);
    }

    fn report_end(&mut self, worker: WorkerId, error: Error, unread: &[RequestId]) {
        self.dispatcher.handle_end(worker, error, unread);
        self.watchers.iter().for_each(|&id| self.wakeups.wake(id));
    }
}

fn is_ready(future: &mut (impl Future + Unpin), waker: &Waker) -> bool {
    future.poll_unpin(&mut Context::from_waker(waker)).is_ready()
}
