//! A panic hook in front of the program's own. It notes where a test panics, can keep the panics of one
//! thread from being printed, and tells a simulation of those that something else catches, as tokio does.

use std::{
    any::Any,
    cell::Cell,
    panic::{self, AssertUnwindSafe, PanicHookInfo},
    sync::Once,
    thread,
};

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    static LAST_LOCATION: Cell<Option<String>> = const { Cell::new(None) };
}

pub(crate) struct Panic {
    pub message: String,
    /// `None` if the program has replaced the hook since.
    pub location: Option<String>,
}

/// Calls `test`, and gives its panic. Panics on this thread are printed unless it `is_quiet`.
pub(crate) fn catch<T>(is_quiet: bool, test: impl FnOnce() -> T) -> Result<T, Panic> {
    static INSTALL: Once = Once::new();
    // The hook cannot be changed during a panic.
    if !thread::panicking() {
        INSTALL.call_once(|| {
            let next = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if !note(info) {
                    next(info);
                }
            }));
        });
    }
    // Where a panic aborts, nothing would be left to show its message.
    let was_quiet = IS_QUIET.replace(is_quiet && cfg!(panic = "unwind") || IS_QUIET.get());
    // A panic that is resumed passes no hook, and must not get the place of an earlier one.
    LAST_LOCATION.set(None);
    let ended = panic::catch_unwind(AssertUnwindSafe(test));
    IS_QUIET.set(was_quiet);
    let location = LAST_LOCATION.take();
    ended.map_err(|payload| Panic { message: message_of(&*payload).into(), location })
}

/// Says whether the panic is to be kept quiet.
fn note(info: &PanicHookInfo<'_>) -> bool {
    let _ = LAST_LOCATION.try_with(|last| last.set(info.location().map(ToString::to_string)));
    if let Some(simulation) = crate::driver::simulation::current() {
        simulation.note_panic(&format!("panicked: {}", message_of(info.payload())));
    }
    IS_QUIET.get()
}

fn message_of(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic with no message")
}
