import { expect, onTestFinished, test } from 'vitest';
import { load } from '../../../servers/http-packages.ts';
import { limitRequests } from '../../../src/integrations/http/index.ts';
import { serve } from '../../http/support.ts';

const RELEASES = { 6: await load('undici6'), 7: await import('undici') };
if (Number.parseInt(process.versions.node) >= 22) RELEASES[8] = await load('undici8');

const callers = [["Node's fetch", fetch]];
for (const [release, { fetch: send, request }] of Object.entries(RELEASES)) {
  callers.push([`fetch ${release}`, send], [`request ${release}`, request]);
}

test.each(Object.keys(RELEASES).flatMap((release) => callers.map((caller) => [release, ...caller])))(
  'an Agent of undici %s under %s works if it does without flyball, or says at once that it is too old',
  async (release, _, send) => {
    const url = await serve((_request, response) => response.end('ok'));
    const agent = new RELEASES[release].Agent();
    onTestFinished(() => agent.destroy());
    const answerOf = (dispatcher) =>
      send(url, { dispatcher, signal: AbortSignal.timeout(5000) }).then(
        (answer) => (answer.text ? answer : answer.body).text(),
        (error) => (error.cause ?? error).code,
      );
    const [plain, limited] = [await answerOf(agent), await answerOf(agent.compose(limitRequests()))];
    if (plain === 'ok') expect(limited).toBe(release === '6' ? 'FLYBALL_BAD_OPTION' : 'ok');
    else expect(limited).toMatch(/^(ok|UND_ERR_INVALID_ARG|FLYBALL_BAD_OPTION)$/);
  },
);
