// A user's application. It is compiled by tsc with either kind of decorators, and run as a process of its own.
import 'reflect-metadata';
import { Controller, Get, Global, type INestApplication, Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { type Controller as Flyball, createLimiter, type Limiter, type Task } from 'flyball';
import { FLYBALL_CONTROLLER, FlyballModule, QueueWorker } from 'flyball/nestjs';
import { createTelemetryHandler } from 'flyball/telemetry';

const say = (step: string) => console.log(`step: ${step}`);
const signalled = new Promise((resolve) => process.once('SIGTERM', () => setTimeout(resolve, 50)));

/** Stands for a database client, which opens and closes in its hooks. */
const client = (name: string) => ({
  provide: name,
  useValue: { onApplicationBootstrap: () => say(`${name} open`), onModuleDestroy: () => say(`${name} closed`) },
});

@Injectable()
class Outbox {
  jobs = ['letter'];
  poll = async ({ count }: { count: number }) => this.jobs.splice(0, count);
  report = async (job: string, { ok }: { ok: boolean }) => say(`${job} ${ok ? 'reported' : 'failed'}`);
}

@Injectable()
class Mailer {
  verb = 'started';

  @QueueWorker({ source: Outbox, maxConcurrency: 5 })
  async send(job: string, _task: Task) {
    say(`${job} ${this.verb}`);
    await signalled;
  }
}

@Global()
@Module({ providers: [client('global')] })
class GlobalModule {}

@Module({ providers: [client('deep')] })
class DeepModule {}

@Module({ imports: [DeepModule], providers: [Outbox, Mailer] })
class MailModule {}

let limiter: Limiter;

@Controller()
class Home {
  home() {
    return limiter.run(() => 'home');
  }
}
// Nest's own method decorators know only the legacy convention.
Get()(Home.prototype, 'home', Object.getOwnPropertyDescriptor(Home.prototype, 'home')!);

@Module({
  imports: [GlobalModule, MailModule, FlyballModule.forRoot({ mode: 'enforce' })],
  controllers: [Home],
  providers: [client('root')],
})
class AppModule {}

async function main() {
  const servesHttp = process.argv.includes('--http');
  const app = servesHttp ? await NestFactory.create(AppModule) : await NestFactory.createApplicationContext(AppModule);
  app.enableShutdownHooks();
  const controller = app.get<Flyball>(FLYBALL_CONTROLLER);
  if (servesHttp) {
    const http = app as INestApplication;
    limiter = createLimiter({ name: 'home' });
    http.use('/flyball', createTelemetryHandler({ controller }));
    await http.listen(0, '127.0.0.1');
    console.log(JSON.stringify({ event: 'listening', url: await http.getUrl() }));
  }
  console.log(JSON.stringify({ event: 'ready', lanes: controller.snapshot().lanes }));
}

void main();
