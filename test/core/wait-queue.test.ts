import fc from 'fast-check';
import { expect, test } from 'vitest';
import { WaitQueue } from '../../src/core/queue/wait-queue.ts';

const rank = fc.record({
  priority: fc.constantFrom(undefined, 0, 1, -2, 7),
  tenant: fc.constantFrom(undefined, 'a', 3),
});
const step = fc.record({ act: fc.constantFrom('add', 'add', 'serve', 'drop', 'return'), rank, pick: fc.nat() });

test('it agrees with a plain list of lines, under any steps', () => {
  const property = fc.property(fc.array(step, { maxLength: 150, size: 'max' }), (steps) => {
    const queue = new WaitQueue();
    const served = [];
    /** In rotation order; each is { priority, tenant, items }. */
    let lines = [];
    const lineOf = ({ priority = 0, tenant }) =>
      lines.find((line) => line.priority === priority && line.tenant === tenant);
    const next = () => lines.toSorted((a, b) => b.priority - a.priority)[0];
    const enter = (item, place) => {
      queue.add(item, item.rank, place);
      if (!lineOf(item.rank)) lines.push({ priority: item.rank.priority ?? 0, tenant: item.rank.tenant, items: [] });
      lineOf(item.rank).items = [...lineOf(item.rank).items, item].sort((a, b) => a.id - b.id);
    };
    const leave = (item, isServed) => {
      queue.remove(item, isServed);
      const line = lineOf(item.rank);
      line.items = line.items.filter((other) => other !== item);
      if (isServed) lines = [...lines.filter((other) => other !== line), line];
      lines = lines.filter(({ items }) => items.length > 0);
      if (isServed) served.push(item);
    };

    for (const [id, { act, rank, pick }] of steps.entries()) {
      const all = lines.flatMap(({ items }) => items);
      expect(queue.leastAhead(rank)).toBeLessThanOrEqual(
        all.filter((item) => (item.rank.priority ?? 0) >= (rank.priority ?? 0)).length,
      );
      const displaced = queue.displacedBy(rank);
      const lowest = Math.min(...lines.map(({ priority }) => priority));
      if (displaced || lowest < (rank.priority ?? 0)) expect(displaced.rank.priority ?? 0).toBe(lowest);

      if (act === 'add') enter({ id, rank }, undefined);
      else if (act === 'serve' && next()) leave(next().items[0], true);
      else if (act === 'drop' && all.length > 0) leave(all[pick % all.length], false);
      else if (act === 'return' && served.length > 0) {
        const [item] = served.splice(pick % served.length, 1);
        enter(item, item.id);
      }
      expect([queue.first?.id, queue.size]).toEqual([next()?.items[0].id, lines.flatMap(({ items }) => items).length]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
