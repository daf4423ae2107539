//! Sends the journal's letters, tries them again, and keeps those that cannot be sent.

use std::io::{Seek, Write};
use std::time::Duration;

use rusqlite::params;

use crate::context::JobContext;
use crate::targets::OutputState;
use crate::{Delivery, JobResult};

/// A server that asks for a longer wait gets the letter again from the dead-letter queue.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Sends the letters that are not dead, in their order.
pub fn send_due(shop: &JobContext, lanes: &[OutputState]) -> JobResult<()> {
    let query = "SELECT letters.id, run, output, target, delivery FROM letters CROSS JOIN runs ON runs.id = run WHERE NOT is_dead AND job = ? AND (kind = 'ack') = ? ORDER BY letters.id LIMIT 1";
    while lanes.iter().any(|lane| lane.courier.is_some()) && !shop.is_stopped() {
        let Some((id, run, output, target, delivery)) = shop
            .journal
            .rows::<(u64, u64, usize, String, String)>(
                query,
                params![shop.journal.job, lanes[0].is_ack],
            )?
            .pop()
        else {
            break;
        };
        // Outputs may have changed places since, or one may have had its address mended.
        let named = lanes.get(output).into_iter().chain(lanes).find(|lane| lane.name == target);
        send(shop, named.or(lanes.get(output)), id, run, &serde_json::from_str(&delivery)?)?;
    }
    Ok(())
}

/// Makes the dead letters due again.
pub fn revive(shop: &JobContext) -> JobResult<()> {
    shop.journal.execute("UPDATE letters SET is_dead = 0 WHERE is_dead AND run IN (SELECT id FROM runs WHERE job = ?)", [&shop.journal.job]).map(drop)
}

fn send(
    shop: &JobContext,
    lane: Option<&OutputState>,
    id: u64,
    run: u64,
    delivery: &Delivery,
) -> JobResult<()> {
    let (journal, most) = (&shop.journal, shop.settings().retry.attempts.get());
    let bury = |why: &str, attempts: u32| {
        shop.log(
            "error",
            "dead-letter",
            Some(run),
            format!(
                "delivery {} of {} goes to the dead-letter queue: {why}",
                delivery.key, delivery.input
            ),
        );
        journal
            .execute(
                "UPDATE letters SET is_dead = 1, attempts = attempts + ?, error = ? WHERE id = ?",
                params![attempts, why, id],
            )
            .map(drop)
    };
    let Some(courier) = lane.and_then(|lane| lane.courier.as_ref()) else {
        return bury("the profile no longer has its output in that place", 0);
    };
    let mut body = shop.compiled.space.private_file()?;
    let mut pieces = journal
        .connection
        .prepare_cached("SELECT bytes FROM bodies WHERE letter = ? ORDER BY rowid")?;
    pieces
        .query_map([id], |row| row.get::<_, Vec<u8>>(0))?
        .try_for_each(|piece| -> JobResult<()> { Ok(body.write_all(&piece?)?) })?;
    for attempt in 1..=most {
        body.rewind()?;
        let Err(refused) = courier.send(delivery, body.try_clone()?, shop.now()) else {
            return journal
                .lazily(|| journal.execute("DELETE FROM letters WHERE id = ?", [id]).map(drop));
        };
        let (why, delay) = (
            format!("{}: {}", courier.name, refused.why),
            shop.backoff(attempt).max(refused.retry_after.unwrap_or_default()),
        );
        if shop.is_stopped() {
            break;
        }
        if !refused.is_transient || attempt == most || refused.retry_after > Some(LONGEST_WAIT) {
            return bury(&why, attempt);
        }
        shop.log(
            "warning",
            "retry",
            Some(run),
            format!("{why}; attempt {} of {most} follows in {delay:?}", attempt + 1),
        );
        shop.sleep(delay);
        if shop.is_stopped() {
            break;
        }
    }
    Ok(())
}
