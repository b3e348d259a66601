// The same Fastify server under each guard. It sends its parent their URLs, and its CPU time when asked.
import { shedLoad } from 'flyball/http';
import { load } from '../../servers/http-packages.ts';

const { default: fastify } = await load('fastify');
const { default: underPressure } = await load('@fastify/under-pressure');

const GUARDS: Record<string, (app: ReturnType<typeof fastify>) => unknown> = {
  none: () => {},
  'under-pressure': (app) => app.register(underPressure, { maxEventLoopDelay: 10_000 }),
  'shedLoad, fixed': (app) => app.addHook('onRequest', shedLoad({ maxWaitMs: 10_000 })),
  'shedLoad, enforce': (app) => app.addHook('onRequest', shedLoad({ mode: 'enforce', maxWaitMs: 10_000 })),
};
const BODIES: Record<string, Buffer> = { small: Buffer.alloc(100), large: Buffer.alloc(4e6) };

const urls: Record<string, string> = {};
for (const [name, guard] of Object.entries(GUARDS)) {
  const app = fastify();
  await guard(app);
  app.get('/:size', async ({ params }: { params: { size: string } }) => BODIES[params.size]);
  urls[name] = await app.listen({ host: '127.0.0.1', port: 0 });
}
process.send?.(urls);
process.on('message', () => process.send?.(process.cpuUsage()));
process.on('disconnect', () => process.exit());
