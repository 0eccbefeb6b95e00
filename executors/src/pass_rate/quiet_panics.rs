//! Catching a panic without printing it.
//!
//! The panic hook belongs to the whole process, and other tests run on other threads. So one hook
//! is set for good, and it passes on every panic but those of a thread that is catching quietly.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    /// What the last panic that was kept quiet would have printed.
    static MESSAGE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Calls `call`. If that panics, gives the place and the message.
pub(super) fn catch_quietly<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if IS_QUIET.get() { MESSAGE.set(Some(panic.to_string())) } else { earlier(panic) }
        }));
    });
    // Where a panic aborts, nothing would be left to show its message.
    let was_quiet = IS_QUIET.replace(cfg!(panic = "unwind"));
    let caught = panic::catch_unwind(AssertUnwindSafe(call));
    IS_QUIET.set(was_quiet);
    let message = MESSAGE.take();
    caught.map_err(|payload| {
        // The hook does not see a panic that is resumed from another thread, or may be replaced.
        message.unwrap_or_else(|| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
            text.map_or("panicked".into(), |text| format!("panicked: {text}"))
        })
    })
}
