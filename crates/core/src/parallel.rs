//! Spreads work over a few threads, which end with the call. An idle editor so has no pool, and work that hangs on one
//! disk holds up no other.

use std::sync::mpsc;
use std::thread;

use parking_lot::Mutex;

/// More would mostly wait for the one thread that writes.
const MAX_THREADS: usize = 4;
/// How many items a thread of [`filter_map`] takes at a time.
const BATCH: usize = 512;

fn thread_count() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)
}

/// Gives `consume` each item in order, with what `work` has made of it. Each thread stays up to `lead` items ahead.
pub fn ahead<'a, Item: Sync, Made: Send, Answer>(
    items: &'a [Item],
    lead: usize,
    work: impl Fn(&'a Item) -> Made + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = (&'a Item, Made)>) -> Answer,
) -> Answer {
    if items.len() < 2 {
        return consume(&mut items.iter().map(|item| (item, work(item))));
    }
    let (count, work) = (thread_count(), &work);
    thread::scope(|scope| {
        let start = |first| {
            let ((sender, made), mut own) = (mpsc::sync_channel(lead), items.iter().skip(first).step_by(count));
            scope.spawn(move || own.try_for_each(|item| sender.send(work(item)).ok()));
            made
        };
        let made = Vec::from_iter((0..count).map(start));
        consume(&mut items.iter().zip(made.iter().cycle().map_while(|made| made.recv().ok())))
    })
}

/// Like [`Iterator::filter_map`], in any order. A few items start no thread.
pub fn filter_map<Item, Made: Send>(
    mut items: impl Iterator<Item = Item> + Send,
    work: impl Fn(Item) -> Option<Made> + Sync,
) -> Vec<Made> {
    let first = Vec::from_iter(items.by_ref().take(BATCH));
    let (helpers, items) = (if first.len() < BATCH { 0 } else { thread_count() - 1 }, Mutex::new(items.fuse()));
    let next_batch = || Some(Vec::from_iter(items.lock().by_ref().take(BATCH))).filter(|batch| !batch.is_empty());
    let rest = || std::iter::from_fn(next_batch).flatten().filter_map(&work);
    thread::scope(|scope| {
        let helpers = Vec::from_iter((0..helpers).map(|_| scope.spawn(|| Vec::from_iter(rest()))));
        let mut all = Vec::from_iter(first.into_iter().filter_map(&work).chain(rest()));
        for helper in helpers {
            all.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        all
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_ahead_keeps_its_order_and_ends_when_nobody_takes_more() {
        for count in [0, 1, 2, 1000] {
            let items = Vec::from_iter(0..count);
            let made = ahead(&items, 2, |item| item * 2, |all| Vec::from_iter(all.take(700).map(|(a, b)| (*a, b))));
            assert_eq!(made, Vec::from_iter((0..count.min(700)).map(|item| (item, item * 2))));
        }
    }

    #[test]
    fn every_item_is_mapped_once() {
        for count in [0, BATCH - 1, BATCH, 10 * BATCH + 1] {
            let mut odd = filter_map(0..count, |item| (item % 2 == 1).then_some(item));
            odd.sort_unstable();
            assert_eq!(odd, Vec::from_iter((1..count).step_by(2)));
        }
    }
}
