import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AdapterWorker, FLYBALL_CONTROLLER, FlyballModule } from '../../src/integrations/nestjs/index.ts';

/** Runs `handle` as a provider's method. The close is the application's, and gives the modes that its lanes had. */
export async function startInNest(options, start, handle) {
  class Jobs {
    handle(id) {
      return handle(id);
    }
  }
  AdapterWorker(start)(Jobs.prototype, 'handle', Object.getOwnPropertyDescriptor(Jobs.prototype, 'handle'));
  class Root {}
  Module({ imports: [FlyballModule.forRoot(options)], providers: [Jobs] })(Root);
  const app = await NestFactory.createApplicationContext(Root, { logger: ['error'] });
  return {
    async close() {
      const { lanes } = app.get(FLYBALL_CONTROLLER).snapshot();
      await app.close();
      return lanes.map(({ mode }) => mode);
    },
  };
}
