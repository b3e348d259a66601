import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkFile } from '../../src/integrations/config/file-effect.ts';
import { loadConfig } from '../../src/integrations/config/index.ts';
import { thrownBy } from '../pool/support.ts';
import { fileOf, fixture, MINIMAL } from './support.ts';

const read = (content) => checkFile(fileOf(content)).settings;

test('version 1 keeps its meaning', () => {
  expect(loadConfig(fixture('v1-minimal')).poolSize).toBe(50);
  const config = loadConfig(fixture('v1-every-key'));
  const { configureLane, ...controller } = config.configure();
  expect(config.poolSize).toBe(100);
  expect(controller).toEqual({
    minCapacity: 8,
    maxCapacity: 2000,
    cpuTarget: 0.7,
    heapTarget: 0.6,
    heapPause: 0.8,
    memoryTarget: 0.75,
    memoryPause: 0.9,
    memoryLimitBytes: 2 ** 30,
    maxPauseMs: 10_000,
    tickMs: 2000,
    growth: 0.1,
    shrink: 0.3,
    maxLoopDelayMs: 100,
  });
  expect(configureLane('other', {})).toEqual({
    mode: 'enforce',
    concurrency: 8,
    minConcurrency: 2,
    maxConcurrency: 40,
    rate: 500,
    timeoutMs: 30_000,
    law: 'knee',
  });
  expect(configureLane('Billing.v2:charge', {})).toEqual({
    mode: 'observe',
    concurrency: 3,
    minConcurrency: 1,
    maxConcurrency: 10,
    rate: 0.5,
    timeoutMs: 1000,
    law: 'gradient2',
  });
});

test.each(
  Object.entries({
    'a byte-order mark': `\uFEFF${MINIMAL}`,
    CRLF: MINIMAL.replaceAll('\n', '\r\n'),
    'CR alone': MINIMAL.replaceAll('\n', '\r'),
    capitals: MINIMAL.toUpperCase(),
    'double quotes, then a comment': MINIMAL.replaceAll(/= (\w+)/g, '= "$1"'),
    'a comment inside the quotes': MINIMAL.replaceAll(/= (.+)/g, '= "$1"'),
    'single quotes': MINIMAL.replaceAll(/= (\w+)/g, "= '$1'"),
    'a comment on every line': MINIMAL.replaceAll('\n', ' ; the "usual" [value]\n'),
    indents: MINIMAL.replaceAll(/^/gm, '\t  '),
    'spaces in titles': MINIMAL.replaceAll('[', '[ ').replaceAll(']', ' ]'),
    'no-break spaces': MINIMAL.replaceAll(' ', '\u00A0'),
    colons: MINIMAL.replaceAll(' =', ':'),
    no: MINIMAL.replace('false', 'No'),
    off: MINIMAL.replace('false', 'OFF'),
    'a Windows-1252 comment': Buffer.from(`# café\n${MINIMAL}`, 'latin1'),
    'a section said twice': MINIMAL + MINIMAL,
    "other programs' settings": `mode = dev\n[web]\npool_max_size = many\n[1, 2],\n[database.replica]\npool_max_size = 3\n[__proto__]\nx = 1\n${MINIMAL}`,
  }),
)('a file with %s reads the same', (_name, content) => {
  expect(read(content)).toEqual({
    database: { poolMaxSize: 50, poolAutoSize: false },
    worker: { maxConcurrentTasks: 32, poolSafetyMargin: 5 },
    controller: {},
    lanes: new Map(),
  });
});

test.each(['true', 'Yes', 'ON', '1'])('%s switches on', (word) => {
  expect(read(MINIMAL.replace('false', word)).database.poolAutoSize).toBe(true);
});

test.each([
  ['[lane.a.b:C]', 'a.b:C'],
  ['[LANE: Emails ] # hourly', 'Emails'],
  ['[lane "send mail"]', 'send mail'],
  ['[lane.eu#orders[0]]', 'eu#orders[0]'],
  ['[lane.__proto__]', '__proto__'],
])('%s is the lane %s', (title, name) => {
  expect([...read(`${title}\nrate = 2`).lanes]).toEqual([[name, { rate: 2 }]]);
});

describe('what is wrong is named, with its line', () => {
  test.each([
    ['[database]\npool_max_sise = 50', ':2: [database] has no key "pool_max_sise". Did you mean pool_max_size?'],
    ['[lane.a]\nmaxConcurrentTasks = 5', 'Did you mean max_concurrent_tasks?'],
    ['[worker]\nconstructor = 1', 'It takes: mode, max_concurrent_tasks'],
    ['[worker]\npool_max_size = 50', 'pool_max_size belongs under [database], not [worker]'],
    ['max_concurrent_tasks = 5', ':1: max_concurrent_tasks is in no section. Put it under [worker]'],
    ['[wroker]\nmax_concurrent_tasks = 5', 'Did you mean [worker]?'],
    ['[lanes.a]\nrate = 5', 'Did you mean [lane.NAME]?'],
    ['[worker\nmax_concurrent_tasks = 5', ':1: This is not a section title'],
    ['[worker] max_concurrent_tasks = 5', ':1: This is not a section title'],
    ['[lane]\nrate = 5', 'needs its name'],
    ['[worker]\nmax_concurrent_tasks 5', 'needs an equals sign'],
    ['[worker]\nmax_concurrent_tasks', 'needs an equals sign'],
    ['[worker]\nmax_concurrent_tasks =', 'max_concurrent_tasks is empty'],
    ['[worker]\nmax_concurrent_tasks = 0', 'is "0", but must be a whole number of at least 1'],
    ['[worker]\nmax_concurrent_tasks = 1,000', 'is "1,000"'],
    ['[worker]\nmax_concurrent_tasks = 32 tasks', 'is "32 tasks"'],
    ['[worker]\ntimeout_ms = 30.000', 'could mean 30 or 30000'],
    ['[worker]\ntimeout_ms = "30.000"', 'could mean 30 or 30000'],
    ["[worker]\ntimeout_ms = '30.000'", 'could mean 30 or 30000'],
    ['[worker]\nmode = adaptive', "one of 'fixed', 'observe', 'enforce'"],
    ['[database]\npool_auto_size = maybe', 'true or false'],
    ['[controller]\ncpu_target = 80', 'a fraction above 0 and at most 1'],
    ['[worker]\nrate = 1\n\nRATE = 2', ':4: rate is 2 here, but 1 on line 2'],
    ['[worker]\nconcurrency = 9\nmax_concurrent_tasks = 8', 'concurrency (9) is above max_concurrent_tasks (8)'],
    ['[controller]\nheap_target = 0.9\nheap_pause = 0.8', 'heap_target (0.9) is above heap_pause (0.8)'],
    ['\n', 'is empty'],
    ['[flyball]\nversion = 2', 'needs a newer flyball'],
    [Buffer.from(`\uFEFF${MINIMAL}`, 'utf16le'), 'Save it as UTF-8'],
    [Buffer.from('[lane.café]', 'latin1'), 'Save the file as UTF-8'],
  ])('problem %#', (content, message) => {
    expect(thrownBy(() => read(content))).toMatchObject({
      code: 'FLYBALL_BAD_CONFIG',
      message: expect.stringContaining(message),
    });
  });

  test('all at once, up to a bound', () => {
    const lines = thrownBy(() => read(`[worker]\n${'nonsense = 1\n'.repeat(25)}`)).message.split('\n');
    expect([lines.length, lines.at(-1)]).toEqual([11, '... and 15 more.']);
  });

  test("but never an unknown key's value", () => {
    const { message } = thrownBy(() => read('[database]\npassword = hunter2\nsecret: hunter2\ntoken hunter2'));
    expect(message).not.toContain('hunter2');
  });
});

test('a file of 1 MB is read, and a larger one refused', () => {
  expect(read(MINIMAL.padEnd(2 ** 20, '#')).database.poolMaxSize).toBe(50);
  expect(() => read(MINIMAL.padEnd(2 ** 20 + 1, '#'))).toThrow(/over 1 MB/);
});

test('a missing file, a folder and no path at all are named', () => {
  const path = fileOf(MINIMAL);
  expect(() => loadConfig(`${path}.missing`)).toThrow(/Cannot read the config file .*missing: ENOENT/);
  expect(() => loadConfig(dirname(path))).toThrow(/Cannot read the config file/);
  expect(() => loadConfig(undefined)).toThrow(/path must be a string/);
});

test('a file that sets nothing gets a warning', () => {
  expect(loadConfig(fileOf('{ "worker": 5 }')).warnings()).toMatchObject([{ code: 'FLYBALL_CONFIG_EMPTY' }]);
});
