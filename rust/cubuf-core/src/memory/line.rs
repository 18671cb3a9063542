//! The order in which a GPU's long uploads take turns.
//!
//! Side by side they would overflow the shared cache, and each have too few threads to keep its chunks
//! out of the cores' own. One that falls behind goes to the back, since a collection may have paused it.
//! If it falls behind again, it loses its place and goes on beside the others.

use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// About 6 ms. Each change of turns costs the bus a few tenths of one.
const CHUNKS_IN_A_TURN: u32 = 64;
/// For its leader to wake, and the turn before it to leave the bus.
const TIME_TO_BEGIN: Duration = Duration::from_millis(1);
/// About 17 GB/s. At such a rate the caches do not matter.
const TIME_FOR_A_CHUNK: Duration = Duration::from_micros(250);

struct Order {
    /// The first has its turn.
    tickets: VecDeque<u64>,
    issued: u64,
    turn_began: Instant,
    chunks_in_turn: u32,
}

impl Order {
    fn position(&self, ticket: u64) -> Option<usize> {
        self.tickets.iter().position(|&it| it == ticket)
    }

    fn begin_turn(&mut self, now: Instant) {
        (self.turn_began, self.chunks_in_turn) = (now, 0);
    }

    fn push(&mut self, ticket: u64, now: Instant) {
        if self.tickets.is_empty() {
            self.begin_turn(now);
        }
        self.tickets.push_back(ticket);
    }

    fn remove(&mut self, position: usize, now: Instant) {
        self.tickets.remove(position);
        if position == 0 {
            self.begin_turn(now);
        }
    }

    fn is_overdue(&self, now: Instant) -> bool {
        now > self.turn_began + TIME_TO_BEGIN + TIME_FOR_A_CHUNK * self.chunks_in_turn
    }
}

#[derive(Clone)]
pub(super) struct Line(Arc<Mutex<Order>>);

impl Line {
    pub fn new() -> Self {
        let order =
            Order { tickets: VecDeque::new(), issued: 0, turn_began: Instant::now(), chunks_in_turn: 0 };
        Self(Arc::new(Mutex::new(order)))
    }

    pub fn join(&self, now: Instant) -> Place {
        let mut order = self.0.lock();
        order.issued += 1;
        let ticket = order.issued;
        order.push(ticket, now);
        Place { line: self.clone(), ticket, has_left: false, has_fallen_behind: false }
    }
}

pub struct Place {
    line: Line,
    ticket: u64,
    has_left: bool,
    /// Since its last whole turn.
    has_fallen_behind: bool,
}

impl Place {
    /// How many go before it, which is all once it has left. `None` if it has lost its place.
    pub fn ahead(&mut self, now: Instant) -> Option<usize> {
        let mut order = self.line.0.lock();
        if self.has_left {
            return Some(order.tickets.len());
        }
        if order.position(self.ticket).is_none() && !std::mem::replace(&mut self.has_fallen_behind, true) {
            order.push(self.ticket, now);
        }
        let position = order.position(self.ticket)?;
        if position > 0 && order.is_overdue(now) {
            order.remove(0, now);
            return Some(position - 1);
        }
        Some(position)
    }

    /// Counts a chunk that it has begun, and returns whether it may begin another.
    pub fn count_chunk(&mut self, now: Instant) -> bool {
        let mut order = self.line.0.lock();
        if order.position(self.ticket) != Some(0) {
            return false;
        }
        order.chunks_in_turn += 1;
        if order.chunks_in_turn == CHUNKS_IN_A_TURN {
            self.has_fallen_behind = false;
            order.tickets.rotate_left(1);
            order.begin_turn(now);
        }
        order.tickets[0] == self.ticket
    }

    pub fn leave(&mut self, now: Instant) {
        self.has_left = true;
        let mut order = self.line.0.lock();
        if let Some(position) = order.position(self.ticket) {
            order.remove(position, now);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.leave(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn three_places(now: Instant) -> [Place; 3] {
        let line = Line::new();
        [(); 3].map(|()| line.join(now))
    }

    fn standing(places: &mut [Place; 3], now: Instant) -> [Option<usize>; 3] {
        places.each_mut().map(|place| place.ahead(now))
    }

    #[test]
    fn turns_go_round_in_order_of_arrival() {
        let now = Instant::now();
        let mut places = three_places(now);
        assert_eq!(standing(&mut places, now), [0, 1, 2].map(Some));
        assert!(!places[1].count_chunk(now));
        assert_eq!((1..).find(|_| !places[0].count_chunk(now)), Some(CHUNKS_IN_A_TURN));
        assert_eq!(standing(&mut places, now), [2, 0, 1].map(Some));
        places[1].leave(now);
        assert_eq!(standing(&mut places, now), [1, 2, 0].map(Some));
        let [mut last, ..] = { places };
        assert!((0..3 * CHUNKS_IN_A_TURN).all(|_| last.count_chunk(now)));
    }

    #[test]
    fn only_one_that_keeps_another_waiting_goes_to_the_back() {
        let now = Instant::now();
        let mut places = three_places(now);
        assert!(places[0].count_chunk(now));
        let due = now + TIME_TO_BEGIN + TIME_FOR_A_CHUNK;
        assert_eq!(standing(&mut places, due), [0, 1, 2].map(Some));
        let late = due + Duration::from_secs(1);
        assert_eq!(places[0].ahead(late), Some(0));
        assert_eq!(places[2].ahead(late), Some(1));
        assert_eq!(standing(&mut places, late), [2, 0, 1].map(Some));
    }

    #[test]
    fn falling_behind_twice_with_no_whole_turn_between_loses_the_place() {
        let mut now = Instant::now();
        let line = Line::new();
        let [mut slow, mut other] = [(); 2].map(|()| line.join(now));
        let whole_turn = |place: &mut Place, now| while place.count_chunk(now) {};
        let mut fall_behind = |slow: &mut Place, other: &mut Place| {
            now += Duration::from_secs(1);
            assert_eq!(other.ahead(now), Some(0));
            let ahead = slow.ahead(now);
            if ahead.is_some() {
                whole_turn(other, now);
            }
            (ahead, now)
        };
        let (ahead, now) = fall_behind(&mut slow, &mut other);
        assert!(ahead.is_some());
        whole_turn(&mut slow, now);
        whole_turn(&mut other, now);
        assert!(fall_behind(&mut slow, &mut other).0.is_some());
        assert!(fall_behind(&mut slow, &mut other).0.is_none());
    }
}
