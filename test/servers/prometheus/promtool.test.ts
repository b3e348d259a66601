import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { debianPackage, tempFolder } from '../../../servers/support/index.ts';
import { createTelemetryHandler } from '../../../src/integrations/telemetry/index.ts';
import { listen, openEveryKindOfLane, rig } from '../../telemetry/support.ts';

const rules = readFileSync(new URL('../../../monitoring/alerts.yml', import.meta.url), 'utf8');
const folder = tempFolder('promtool');
let program;

beforeAll(async () => {
  program = await debianPackage('prometheus', 'promtool');
  writeFileSync(join(folder, 'rules.yml'), rules);
});

function promtool(args, input = '') {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd: folder, input, encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
  return stdout + stderr;
}

async function scrape() {
  const parts = rig();
  const handler = createTelemetryHandler({ controller: parts.controller });
  onTestFinished(() => handler.close());
  for (const name of ['a "quoted" \\ name', 'two\nlines', '{x="1"} 5', 'naïve 队列']) {
    parts.load(parts.limiter({ name, keepUnder: [{ name, max: 1, read: () => 2 }] }), 100, 1000);
  }
  await openEveryKindOfLane(parts);
  return (await fetch(`${await listen(handler)}/metrics`)).text();
}

test('/metrics passes every check, whatever the lanes are called', async () => {
  const text = await scrape();
  expect(text).toContain('flyball_bound_by{lane="two\\nlines",bound="keep_under:two\\nlines"} 1');
  expect(promtool(['check', 'metrics'], text)).toBe('');
});

test('the rules are valid', () => {
  expect(promtool(['check', 'rules', 'rules.yml'])).toContain('SUCCESS');
});

const health = (name) => `flyball_health{lane="a",health="${name}"}`;
const bound = (name) => `flyball_bound_by{lane="a",bound="${name}"}`;
const [YES, NO, RISING] = ['1+0x40', '0+0x40', '0+60x40'];
const HEALTHY = {
  'flyball_slot_age_seconds{lane="a"}': '2+0x40',
  'flyball_mode{lane="a",mode="enforce"}': YES,
  'flyball_backlog{lane="a"}': '5000-60x40',
  'flyball_polls_total{lane="a",result="delivered"}': RISING,
  'flyball_polls_total{lane="a",result="failed"}': '0+1x40',
  flyball_process_paused: NO,
  flyball_anomalies_total: NO,
  [bound('downstream')]: YES,
};
const boundBy = (name) => ({ [bound('downstream')]: NO, [bound(name)]: YES });

const CASES = [
  ['a backlog that is being worked off', {}, undefined],
  ['a brief spell of CPU', { [bound('cpu')]: '0+0x30 1+0x3 0+0x5' }, undefined],
  ['a handler that never ends', { 'flyball_slot_age_seconds{lane="a"}': RISING }, 'FlyballWedged'],
  ["the same, by the name of OpenTelemetry's exporter", { 'flyball_slot_age{lane="b"}': RISING }, 'FlyballWedged'],
  ['an outage', { ...boundBy('outage'), [health('failing')]: YES }, 'FlyballOutage'],
  ['calls that fail', { [bound('outage')]: NO, [health('failing')]: YES }, 'FlyballFailing'],
  ['a brief spell of failures', { [health('failing')]: '0+0x37 1 1 0' }, undefined],
  ['a stall', { [health('stalled')]: YES }, 'FlyballStalled'],
  ['a queue that does not answer', { [health('cannot_poll')]: YES }, 'FlyballPollsFailing'],
  ['results that are not taken', { [health('cannot_report')]: YES }, 'FlyballReportsFailing'],
  ['growing latency', { [health('slowing')]: YES }, 'FlyballSlowing'],
  ['a ceiling out of reach', { 'flyball_keep_under_unmet{lane="a",reading="lag"}': YES }, 'FlyballCeilingUnmet'],
  ['shed calls', { 'flyball_shed_total{lane="a",reason="queue_full"}': RISING }, 'FlyballShedding'],
  ['one burst of shed calls', { 'flyball_shed_total{lane="a",reason="queue_full"}': '0+0x35 90+0x5' }, undefined],
  ['failing polls', { 'flyball_polls_total{lane="a",result="delivered"}': NO }, 'FlyballPollsFailing'],
  ['a short pause', { flyball_process_paused: '0+0x37 1 0 0' }, 'FlyballMemoryFull'],
  ['full CPU', { ...boundBy('cpu'), 'flyball_backlog{lane="a"}': RISING }, 'FlyballNeedsReplica'],
  ['a growing backlog at a full downstream', { 'flyball_backlog{lane="a"}': RISING }, 'FlyballFallingBehind'],
  ['an anomaly', { flyball_anomalies_total: '0+0x20 1+0x20' }, 'FlyballAnomaly'],
];

test.each(CASES)('%s raises its own alert, if any, and no other', (_, change, alert) => {
  const series = Object.entries({ ...HEALTHY, ...change }).map(([name, values]) => ({ series: name, values }));
  const firing = {
    expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
    eval_time: '40m',
    exp_samples: alert ? [{ labels: `{alertname=${JSON.stringify(alert)}}`, value: 1 }] : [],
  };
  const tests = [{ interval: '1m', input_series: series, promql_expr_test: [firing] }];
  writeFileSync(join(folder, 'test.yml'), JSON.stringify({ rule_files: ['rules.yml'], tests }));
  expect(promtool(['test', 'rules', 'test.yml'])).toContain('SUCCESS');
});

test('every alert has a case', () => {
  expect(new Set(CASES.flatMap(([, , alert]) => alert ?? []))).toEqual(new Set(rules.match(/(?<=alert: )\w+/g)));
});

test("KEDA's query is the mean over the replicas that are left", () => {
  const keda = readFileSync(new URL('../../../monitoring/keda.yml', import.meta.url), 'utf8');
  const pod = (name, values) => ({ series: `flyball_replica_load{job="workers",pod="${name}"}`, values });
  const series = [pod('a', '1.5+0x20 0.25+0x20'), pod('b', '1.5+0x20 0.75+0x20'), pod('gone', '1.5+0x38 stale')];
  const at = (time, value) => ({
    expr: /query: (.*)/.exec(keda)[1],
    eval_time: time,
    exp_samples: [{ labels: '{}', value }],
  });
  const tests = [
    { interval: '15s', input_series: series, promql_expr_test: [at('0m', 1.5), at('5m', 1.5), at('10m', 0.5)] },
  ];
  writeFileSync(join(folder, 'test.yml'), JSON.stringify({ tests }));
  expect(promtool(['test', 'rules', 'test.yml'])).toContain('SUCCESS');
});
