// Uploads 2,000 rows with a progress bar, and lists the rows that failed at the end.
// Run it after `npm ci`: node examples/batch.js
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'flyball';

// A stand-in for your downstream: it refuses more than 40 at once, and finds fault with one row in 250.
let busy = 0;
async function upload(row) {
  if (busy >= 40) throw Object.assign(new Error('busy'), { status: 503 });
  busy++;
  await sleep(50);
  busy--;
  if (row.id % 250 === 0) throw Object.assign(new Error('the row is invalid'), { status: 422 });
}

const WIDTH = 30;

function drawBar({ done, failed, total, rate, remainingMs }) {
  // A terminal redraws one line. A log gets a line for each tenth.
  if (done % (process.stderr.isTTY ? 10 : total / 10) !== 0) return;
  const bar = '#'.repeat(Math.round((WIDTH * done) / total)).padEnd(WIDTH, '.');
  const left = remainingMs === undefined ? '?' : Math.ceil(remainingMs / 1000);
  const line = `[${bar}] ${done}/${total}, ${failed} failed, ${Math.round(rate)} a second, ${left} s left`;
  process.stderr.write(process.stderr.isTTY && done < total ? `${line}   \r` : `${line}   \n`);
}

const rows = Array.from({ length: 2000 }, (_, index) => ({ id: index + 1 }));
const limiter = createLimiter({ mode: 'enforce', retry: { attempts: 10 }, timeoutMs: 10_000, giveUpAfterMs: 60_000 });

const failures = [];
for await (const result of limiter.map(rows, upload, { settle: true, ordered: false, onProgress: drawBar })) {
  if (!result.ok) failures.push(result);
}
for (const { item, error } of failures) console.log(`Row ${item.id}: ${error.message}`);
console.log(`Uploaded ${rows.length - failures.length} of ${rows.length} rows.`);
