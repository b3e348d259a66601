import 'reflect-metadata';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Injectable, Module, Scope } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '../../servers/support/index.ts';
import { createLimiter, defaultController } from '../../src/index.ts';
import {
  AdapterWorker,
  ConductorWorker,
  FLYBALL_CONTROLLER,
  FlyballModule,
  QueueWorker,
} from '../../src/integrations/nestjs/index.ts';
import { createWorker } from '../../src/feeders/worker/index.ts';
import { fakeStage } from '../conductor/stage.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

// The test runner cannot parse standard decorators, so they are applied here as compiled legacy code does it.
function decorate(type, method, ...decorators) {
  Reflect.decorate(decorators, type.prototype, method, Object.getOwnPropertyDescriptor(type.prototype, method));
  return type;
}

function moduleOf(metadata) {
  class SomeModule {}
  Module(metadata)(SomeModule);
  return SomeModule;
}

function sourceOf(...jobs) {
  const results = [];
  const report = async (_, result) => results.push(result.ok ? result.value : result.error);
  return { results, report, poll: async ({ count }) => jobs.splice(0, count) };
}

function workerOn(options, handle = (job) => job) {
  class Jobs {
    handle(job) {
      return handle(job);
    }
  }
  return decorate(Jobs, 'handle', QueueWorker(options));
}

async function start({ imports = [], providers = [], clock = new VirtualClock(), ...options }, register) {
  const all = { ...options, controllerOptions: { clock, sampler: () => ({ cpu: 0.1, heap: 0.1 }) } };
  const flyball = register?.(all) ?? FlyballModule.forRoot(all);
  const logs = [];
  const logger = { log() {}, warn: (line) => logs.push(line), error: (line) => logs.push(line) };
  const root = moduleOf({ imports: [flyball, ...imports], providers });
  const app = await NestFactory.createApplicationContext(root, { logger, abortOnError: false });
  const controller = app.get(FLYBALL_CONTROLLER);
  onTestFinished(() => void controller.close({ timeoutMs: 0 }));
  const lanes = () => Object.fromEntries(controller.snapshot().lanes.map((lane) => [lane.name, lane]));
  return { app, clock, controller, logs, lanes };
}

test('a store starts each worker where it left off', async () => {
  const clock = new VirtualClock();
  const store = { load: (name) => ({ version: 1, at: clock.wall(), limit: name.length }), save() {} };
  const providers = [workerOn({ name: 'small', source: sourceOf() })];
  const { lanes } = await start({ mode: 'enforce', store, clock, providers });
  expect(lanes().small.limit).toBe(5);
});

test('one setting makes every lane adaptive, each under its own ceiling', async () => {
  const providers = [
    workerOn({ name: 'small', source: sourceOf(), maxConcurrency: 3 }),
    workerOn({ name: 'pinned', source: sourceOf(), mode: 'fixed', concurrency: 7 }),
  ];
  const { controller, lanes } = await start({ mode: 'enforce', providers });
  expect(defaultController()).toBe(controller);
  expect(createLimiter().snapshot().mode).toBe('enforce');
  expect(lanes()).toMatchObject({ small: { mode: 'enforce', limit: 3 }, pinned: { mode: 'fixed', limit: 7 } });
});

test("without it lanes are fixed, and warnings go to Nest's logger", async () => {
  const { lanes, logs } = await start({ providers: [workerOn({ source: sourceOf(), maxConcurrency: 3 })] });
  expect(lanes()).toMatchObject({ 'Jobs.handle': { mode: 'fixed', limit: 3 } });
  expect(logs).toEqual([expect.stringContaining('FLYBALL_OPTION_IGNORED')]);
});

test('options may come from a provider, and a config file has the last word', async () => {
  const config = join(tempFolder('nest'), 'flyball.ini');
  writeFileSync(config, '[lane.mail]\nconcurrency = 9\n');
  const settings = moduleOf({ providers: [{ provide: 'MODE', useValue: 'observe' }], exports: ['MODE'] });
  const providers = [workerOn({ name: 'mail', source: sourceOf(), concurrency: 2 })];
  const { lanes } = await start({ providers, config }, (options) =>
    FlyballModule.forRootAsync({
      imports: [settings],
      inject: ['MODE'],
      useFactory: async (mode) => ({ ...options, mode }),
    }),
  );
  expect(lanes().mail).toMatchObject({ mode: 'observe', limit: 9 });
});

test('finds an inherited method once, under any number of tokens, and calls its override', async () => {
  const source = sourceOf('job');
  class Loud extends workerOn({ source }) {
    mark = '!';
    handle(job) {
      return job + this.mark;
    }
  }
  const others = [null, 7, Object.create(null)].map((useValue, index) => ({ provide: `value ${index}`, useValue }));
  const { clock, lanes } = await start({ providers: [Loud, { provide: 'alias', useExisting: Loud }, ...others] });
  await clock.advance(100);
  expect([Object.keys(lanes()), source.results]).toEqual([['Loud.handle'], ['job!']]);
});

test('a subclass that decorates the method again replaces its worker', async () => {
  class Special extends workerOn({ name: 'general', source: sourceOf() }) {
    handle() {}
  }
  decorate(Special, 'handle', QueueWorker({ name: 'special', source: sourceOf() }));
  expect(Object.keys((await start({ providers: [Special] })).lanes())).toEqual(['special']);
});

test("a token means the provider in the worker's own module", async () => {
  const sources = [sourceOf(1), sourceOf(2)];
  const imports = sources.map((useValue, index) =>
    moduleOf({
      providers: [{ provide: 'QUEUE', useValue }, workerOn({ name: `w${index}`, source: 'QUEUE' }, () => index)],
    }),
  );
  await (await start({ imports })).clock.advance(100);
  expect(sources.map(({ results }) => results)).toEqual([[0], [1]]);
});

test('runs Conductor tasks', async (context) => {
  const stage = await fakeStage(context);
  const taskDefName = await stage.define();
  class Maths {
    factor = 2;
    double({ inputData }) {
      return { status: 'COMPLETED', outputData: { value: this.factor * inputData.value } };
    }
  }
  const providers = [decorate(Maths, 'double', ConductorWorker({ taskDefName, maxConcurrency: 4 }))];
  const options = { clock: stage.clock, mode: 'enforce', conductor: { serverUrl: stage.server.url }, providers };
  const { app, lanes } = await start(options);
  expect(await stage.ended(await stage.api.start(taskDefName, 21))).toMatchObject({ outputData: { value: 42 } });
  expect(lanes()[taskDefName]).toMatchObject({ mode: 'enforce', limit: 4 });
  await stage.awaited(app.close());
});

test('limiters stay open for requests until the server has closed', async () => {
  let answer;
  const late = { beforeApplicationShutdown: async () => (answer = await limiter.run(() => 'served')) };
  const { app } = await start({ providers: [{ provide: 'late', useValue: late }] });
  const limiter = createLimiter();
  await app.close();
  expect(answer).toBe('served');
  await expect(limiter.run(() => {})).rejects.toMatchObject({ code: 'FLYBALL_CLOSED' });
});

test('a drain gives up at drainTimeoutMs, and says what was left', async () => {
  const providers = [workerOn({ source: sourceOf('job') }, () => new Promise(() => {}))];
  const { app, clock, logs } = await start({ providers, drainTimeoutMs: 5000 });
  await clock.advance(100);
  const closed = app.close();
  await clock.advance(5000);
  await closed;
  expect(logs).toContainEqual(expect.stringContaining('timed out with 1 running'));
});

test('a bad worker fails the start, and leaves no other running', async () => {
  const clock = new VirtualClock();
  const providers = [workerOn({ name: 'good', source: sourceOf() }), workerOn({ source: sourceOf(), concurrency: 0 })];
  await expect(start({ clock, providers })).rejects.toThrow(/concurrency must be/);
  expect(clock.keepingAlive).toBe(0);
});

test.each([Scope.REQUEST, Scope.TRANSIENT])('refuses a worker of scope %s', async (scope) => {
  const scoped = workerOn({ source: sourceOf() });
  Injectable({ scope })(scoped);
  await expect(start({ providers: [scoped] })).rejects.toThrow(/Jobs has worker methods.*default scope/);
});

test('names other mistakes', async () => {
  await expect(start({ providers: [workerOn({ source: 'GONE' })] })).rejects.toThrow(/source of Jobs.handle is GONE/);
  await expect(start({ mode: 'adaptive' })).rejects.toThrow(/FlyballModule: mode must be one of/);
  await expect(start({ imports: [FlyballModule.forRoot()] })).rejects.toThrow(/imported twice/);
  expect(() => QueueWorker({ source: undefined })).toThrow(/source must be/);
  expect(() => ConductorWorker('charge')).toThrow(/taskDefName must be/);
  const decorator = QueueWorker({ source: sourceOf() });
  expect(() => decorator({}, 'field')).toThrow(/belongs on a method/);
  expect(() => decorator(() => {}, { kind: 'method', static: true })).toThrow(/belongs on a method/);
});

test("any adapter's worker starts with its provider, takes the module's mode and drains on shutdown", async () => {
  class Orders {
    source = sourceOf(1, 2);
    factor = 10;
    handle(job) {
      return job * this.factor;
    }
  }
  const begin = async (handler, { provider, controller }) =>
    createWorker({ name: 'orders', source: provider.source, handler, controller });
  const providers = [decorate(Orders, 'handle', AdapterWorker(begin))];
  const { app, clock, lanes } = await start({ mode: 'enforce', providers });
  await clock.advance(100);
  expect([app.get(Orders).source.results, lanes().orders.mode]).toEqual([[10, 20], 'enforce']);
  await app.close();
  expect(lanes()).toEqual({});
  expect(() => AdapterWorker({})).toThrow('@AdapterWorker: its argument must be a function');
});
