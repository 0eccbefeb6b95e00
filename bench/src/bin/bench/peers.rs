//! What a Rust engineer would write instead, each in its best ordinary form.
//!
//! All do the whole job: a timeout, a start time and a duration for each attempt, panics caught,
//! retries, and results in source order.

use std::{
    future::ready,
    panic::AssertUnwindSafe,
    pin::pin,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use backon::{ConstantBuilder, RetryableWithContext};
use futures::{
    FutureExt, Stream, StreamExt,
    future::{Either, select},
    stream,
};
use futures_buffered::BufferedStreamExt;

use crate::{
    job::{ATTEMPTS, Job, TIMEOUT},
    timing::timed,
};

pub(crate) struct Attempt {
    started: Instant,
    pub took: Duration,
    pub result: Result<u64, Box<str>>,
}

pub(crate) struct Record {
    pub last: Attempt,
    #[expect(clippy::box_collection, reason = "a smaller record makes the peer faster")]
    earlier: Option<Box<Vec<Attempt>>>,
}

/// A runtime's timeout and its `block_on`.
pub(crate) trait Timers: 'static {
    fn until<F: Future + Send>(
        deadline: Instant,
        future: F,
    ) -> impl Future<Output = Option<F::Output>> + Send;
    fn block_on<T>(future: impl Future<Output = T>) -> T;
}

pub(crate) struct Tokio;
pub(crate) struct Smol;

impl Timers for Tokio {
    async fn until<F: Future + Send>(deadline: Instant, future: F) -> Option<F::Output> {
        tokio::time::timeout_at(deadline.into(), future).await.ok()
    }

    fn block_on<T>(future: impl Future<Output = T>) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        runtime.expect("tokio starts").block_on(future)
    }
}

impl Timers for Smol {
    async fn until<F: Future + Send>(deadline: Instant, future: F) -> Option<F::Output> {
        match select(pin!(future), async_io::Timer::at(deadline)).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    fn block_on<T>(future: impl Future<Output = T>) -> T {
        async_io::block_on(future)
    }
}

async fn attempt<J: Job, T: Timers>(sequence: u32, number: u32) -> Attempt {
    let started = Instant::now();
    let task = AssertUnwindSafe(J::attempt(J::case_of(sequence), sequence, number)).catch_unwind();
    let result = match T::until(started + TIMEOUT, task).await {
        Some(Ok(result)) => result.map_err(|error| error.to_string().into()),
        Some(Err(_)) => Err("panicked".into()),
        None => Err("timed out".into()),
    };
    Attempt { started, took: started.elapsed(), result }
}

pub(crate) async fn with_loop<J: Job, T: Timers>(sequence: u32) -> (u32, Record) {
    let (mut number, mut earlier) = (1, None::<Box<Vec<_>>>);
    loop {
        let last = attempt::<J, T>(sequence, number).await;
        if last.result.is_ok() || number == ATTEMPTS {
            return (sequence, Record { last, earlier });
        }
        earlier.get_or_insert_default().push(last);
        number += 1;
    }
}

async fn with_backon<J: Job, T: Timers>(sequence: u32) -> (u32, Record) {
    let once = |mut failed: Option<Box<Vec<Attempt>>>| async move {
        let number = failed.as_ref().map_or(1, |failed| failed.len() as u32 + 1);
        let last = attempt::<J, T>(sequence, number).await;
        if last.result.is_ok() {
            return (failed, Ok(last));
        }
        failed.get_or_insert_default().push(last);
        (failed, Err(()))
    };
    let policy = ConstantBuilder::new().with_max_times(ATTEMPTS as usize - 1);
    let (mut earlier, last) = once.retry(policy).sleep(|_| ready(())).context(None).await;
    let last = last.ok().or_else(|| earlier.as_mut()?.pop()).expect("there was an attempt");
    (sequence, Record { last, earlier })
}

pub(crate) fn check<'a, J: Job>(records: impl ExactSizeIterator<Item = &'a Record>) {
    assert_eq!(records.len(), J::ITEMS as usize);
    for (sequence, Record { last, earlier }) in (0..).zip(records) {
        assert_eq!(last.result, Ok(J::case_of(sequence) * 2));
        assert_eq!(earlier.as_ref().map_or(1, |it| it.len() as u32 + 1), J::attempts(sequence));
        assert!(last.took < TIMEOUT && earlier.iter().all(|it| it[0].started <= last.started));
    }
}

fn drain<J: Job, T: Timers, S: Stream<Item = (u32, Record)>>(
    start: impl FnOnce() -> S,
) -> Duration {
    let collect = async {
        let mut records = Vec::new();
        records.resize_with(J::ITEMS as usize, || None);
        let mut stream = pin!(start());
        while let Some((sequence, record)) = stream.next().await {
            records[sequence as usize] = Some(record);
        }
        records
    };
    let filled = |record| Option::as_ref(record).expect("every item has a record");
    let records = &mut Vec::new();
    let took = timed(|| T::block_on(collect), |collected| *records = collected);
    check::<J>(records.iter().map(filled));
    took
}

/// `futures-buffered` with a retry loop.
pub(crate) fn buffered<J: Job, T: Timers>(concurrency: u32) -> Duration {
    let items = stream::iter(0..J::ITEMS).map(with_loop::<J, T>);
    drain::<J, T, _>(|| items.buffered_unordered(concurrency as usize))
}

/// `futures-buffered` with `backon`.
pub(crate) fn backon<J: Job, T: Timers>(concurrency: u32) -> Duration {
    let items = stream::iter(0..J::ITEMS).map(with_backon::<J, T>);
    drain::<J, T, _>(|| items.buffered_unordered(concurrency as usize))
}

/// `futures`' own `buffer_unordered` with a retry loop.
pub(crate) fn unordered<J: Job, T: Timers>(concurrency: u32) -> Duration {
    let items = stream::iter(0..J::ITEMS).map(with_loop::<J, T>);
    drain::<J, T, _>(|| items.buffer_unordered(concurrency as usize))
}

/// A tokio task for each trial behind a semaphore, on two threads.
pub(crate) fn tokio_spawn<J: Job>(concurrency: u32) -> Duration {
    let all = async move {
        let semaphore = Arc::new(tokio::sync::Semaphore::new(concurrency as usize));
        let mut tasks = Vec::with_capacity(J::ITEMS as usize);
        for sequence in 0..J::ITEMS {
            let permit = semaphore.clone().acquire_owned().await;
            tasks.push(tokio::spawn(with_loop::<J, Tokio>(sequence).inspect(|_| drop(permit))));
        }
        stream::iter(tasks)
            .then(|task| task.map(|done| done.expect("panics are caught").1))
            .collect()
            .await
    };
    let run = || {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build();
        let runtime = runtime.expect("tokio starts");
        runtime.block_on(runtime.spawn(all)).expect("the run does not panic")
    };
    timed(run, |records: Vec<_>| check::<J>(records.iter()))
}

/// A smol task for each trial behind a semaphore, on two threads.
pub(crate) fn smol_spawn<J: Job>(concurrency: u32) -> Duration {
    let executor = async_executor::Executor::new();
    let all = async {
        let semaphore = Arc::new(async_lock::Semaphore::new(concurrency as usize));
        let mut tasks = Vec::with_capacity(J::ITEMS as usize);
        for sequence in 0..J::ITEMS {
            let permit = semaphore.acquire_arc().await;
            tasks.push(executor.spawn(with_loop::<J, Smol>(sequence).inspect(|_| drop(permit))));
        }
        stream::iter(tasks).then(|task| task.map(|done| done.1)).collect().await
    };
    let run = || {
        thread::scope(|threads| {
            let (_running, over) = futures::channel::oneshot::channel::<()>();
            threads.spawn(|| async_io::block_on(executor.run(over)));
            async_io::block_on(executor.run(all))
        })
    };
    timed(run, |records: Vec<_>| check::<J>(records.iter()))
}
