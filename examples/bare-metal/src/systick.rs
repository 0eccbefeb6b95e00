//! embassy's clock, from the SysTick timer. On a real board, the chip's embassy crate provides it.

use core::{cell::RefCell, task::Waker};

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::exception;
use critical_section::Mutex;
use embassy_time_driver::{Driver, TICK_HZ, time_driver_impl};
use embassy_time_queue_utils::Queue;

const CYCLES_PER_SECOND: u64 = 12_000_000;

/// The ticks so far, and the tasks that wait for a later one.
struct Clock(Mutex<RefCell<(u64, Queue)>>);

time_driver_impl!(static CLOCK: Clock = Clock(Mutex::new(RefCell::new((0, Queue::new())))));

impl Driver for Clock {
    fn now(&self) -> u64 {
        critical_section::with(|section| self.0.borrow_ref(section).0)
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|section| self.0.borrow_ref_mut(section).1.schedule_wake(at, waker));
    }
}

pub fn start() {
    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload((CYCLES_PER_SECOND / TICK_HZ) as u32 - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
}

#[exception]
fn SysTick() {
    critical_section::with(|section| {
        let (ticks, waiting) = &mut *CLOCK.0.borrow_ref_mut(section);
        *ticks += 1;
        waiting.next_expiration(*ticks);
    });
}
