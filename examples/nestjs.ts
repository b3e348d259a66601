// A Nest application with one decorated worker. It sends 500 letters and shuts down; Ctrl-C drains it sooner.
// Run it after `npm ci`: npx tsx examples/nestjs.ts
import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FlyballModule, QueueWorker } from 'flyball/nestjs';
import type { PollRequest, Source } from 'flyball/worker';

interface Letter {
  to: string;
}

/** A stand-in for your queue. */
@Injectable()
class Outbox implements Source<Letter> {
  letters = Array.from({ length: 500 }, (_, index) => ({ to: `reader-${index}@example.com` }));
  sent = 0;

  async poll({ count }: PollRequest) {
    return this.letters.splice(0, count);
  }

  async report() {
    this.sent++;
  }

  // flyball has drained by the time any such hook runs.
  onModuleDestroy() {
    console.log(`Sent ${this.sent} letters, and left ${this.letters.length} in the queue.`);
  }
}

@Injectable()
class Mailer {
  @QueueWorker({ name: 'mail', source: Outbox, maxConcurrency: 50 })
  async send(_letter: Letter) {
    await sleep(100);
  }
}

@Module({ imports: [FlyballModule.forRoot({ mode: 'enforce' })], providers: [Outbox, Mailer] })
class AppModule {}

const app = await NestFactory.createApplicationContext(AppModule);
app.enableShutdownHooks();
while (app.get(Outbox).letters.length > 0) await sleep(100);
await app.close();
