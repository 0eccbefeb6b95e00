//! The errors of a worker that has died, is given up, or has let a request time out.

use std::time::Duration;

use trialrun::{Error, ErrorKind};

use super::{Connection, Ending};
use crate::process::{dispatch::Fault, protocol::RequestId, unix};

impl Connection {
    /// The error for an ending, and the requests that the worker exited without reading.
    pub(in crate::process) fn explain(
        &mut self,
        ending: Ending,
        any_replied: bool,
    ) -> (Error, Vec<RequestId>) {
        let (status, read) = match ending.and_then(|status| Ok((status, self.bytes_read()?))) {
            _ if self.is_terminated => return (self.last_timeout(any_replied), Vec::new()),
            Ok(exit) => exit,
            Err(error) => return (error, Vec::new()),
        };
        let exited = format!("the worker {}", unix::describe_exit(status));
        let error = if read == 0 && !self.has_replied {
            Error::fatal(self.with_tails(&format!("{exited} on start-up")))
        } else if let Some(cause) = self.held.values().find_map(|sent| sent.misprint) {
            format!("{cause}{}", self.logs.sections(None)).into()
        } else {
            self.with_tails(&exited).into()
        };
        let unread = self.held.iter().filter(|(_, sent)| sent.bytes.start >= read);
        (error, unread.map(|(&id, _)| id).collect())
    }

    pub(in crate::process) fn explain_kill(
        &mut self,
        fault: Fault,
        limit: Duration,
        any_replied: bool,
    ) -> Error {
        let sign = if self.is_python { "import its function" } else { "read its stdin" };
        let headline = match fault {
            Fault::None => return self.last_timeout(any_replied),
            Fault::SlowStart => format!(
                "the worker did not {sign} within {limit:?}; raise start_timeout, or start fewer \
                 at once with a lower -j"
            ),
            Fault::Stuck => "a call that has timed out still blocks the worker's event loop".into(),
            Fault::Silent => {
                format!("the worker's event loop has been blocked for {limit:?} (start_timeout)")
            }
            Fault::Hung => format!(
                "every slot of the worker has been held for {limit:?} (start_timeout) by a call \
                 that has timed out"
            ),
        };
        let message = self.with_tails(&headline);
        if fault == Fault::SlowStart { Error::fatal(message) } else { message.into() }
    }

    /// The error of a request that is canceled. It has the likely cause of a timeout and the last
    /// logs, if there is either.
    pub(in crate::process) fn timed_out(&self, id: RequestId, any_replied: bool) -> Error {
        let hint = match self.held.get(&id).and_then(|sent| sent.misprint) {
            _ if self.is_python => None,
            None if self.logs.stdout_tail().ends_with(b"}") => {
                Some("the last line on stdout has no line end")
            }
            None if !any_replied => Some(
                "no worker has replied yet; each must read one line at a time, not all of stdin, \
                 and flush its reply",
            ),
            cause => cause,
        };
        let logs = self.logs.sections(Some(id));
        if hint.is_none() && logs.is_empty() {
            return Error::canceled();
        }
        let message = format!("timed out: {}{logs}", hint.unwrap_or("the worker did not reply"));
        Error::named(ErrorKind::Ordinary, "trialrun::TimedOut", message)
    }

    /// The error of the one request of a worker that was asked to exit.
    fn last_timeout(&mut self, any_replied: bool) -> Error {
        self.take_unfinished_lines();
        self.held.keys().next().map_or_else(Error::canceled, |&id| self.timed_out(id, any_replied))
    }

    fn with_tails(&mut self, headline: &str) -> String {
        self.take_unfinished_lines();
        self.logs.with_tails(headline)
    }

    /// For a worker that is given up. What cannot be read is only missing from a message.
    fn take_unfinished_lines(&mut self) {
        self.logs.push_stdout(&self.link.output().take_all().unwrap_or_default());
        if let Some(child) = self.link.child() {
            let _ = child.stderr.drain();
            self.logs.push_stderr(&child.stderr.take_all().unwrap_or_default());
        }
    }
}
