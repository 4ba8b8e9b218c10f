//! Keeps count of work that can grow faster than the model, so that it can be given up or cancelled.

/// Why some work was left unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Halt {
    Cancelled,
    /// It ran out of budget, or the graph outgrew its limit.
    TooLarge,
}

/// A few milliseconds of work.
const POLL_INTERVAL: usize = 10_000;

/// A unit of work is one visit to a node, or to one entry of its derivative.
pub(crate) struct Budget<'s> {
    limit: usize,
    spent: usize,
    next_poll: usize,
    should_stop: &'s dyn Fn() -> bool,
}

impl<'s> Budget<'s> {
    pub fn new(limit: usize, should_stop: &'s dyn Fn() -> bool) -> Self {
        Self { limit, spent: 0, next_poll: POLL_INTERVAL, should_stop }
    }

    pub fn unlimited(should_stop: &'s dyn Fn() -> bool) -> Self {
        Self::new(usize::MAX, should_stop)
    }

    pub fn spend(&mut self, work: usize) -> Result<(), Halt> {
        self.spent += work;
        if self.spent >= self.next_poll {
            self.next_poll = self.spent + POLL_INTERVAL;
            if (self.should_stop)() {
                return Err(Halt::Cancelled);
            }
        }
        if self.spent > self.limit { Err(Halt::TooLarge) } else { Ok(()) }
    }
}
