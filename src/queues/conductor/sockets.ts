import { Socket } from 'node:net';
import type { buildConnector } from 'undici';

type Connector = buildConnector.connector;

function release(socket: Socket): void {
  socket.unref();
  // undici would take hold of it again for each request.
  socket.ref = () => socket;
}

/**
 * Makes sockets that never keep the process alive: an open worker does that itself. So a poll can outlast a close,
 * and still hand back its task if the program goes on.
 */
export class Sockets {
  readonly #connecting = new Set<Socket>();

  /** Wraps one of undici's connectors. */
  through(connect: Connector): Connector {
    return (options, done) => {
      const begun: unknown = connect(options, (...answer) => {
        if (begun instanceof Socket) this.#connecting.delete(begun);
        if (answer[1]) release(answer[1]);
        done(...answer);
      });
      if (begun instanceof Socket) this.#connecting.add(begun.unref());
    };
  }

  /** Node waits for a connection that is being made, whatever its socket says. */
  abortConnecting(): void {
    for (const socket of this.#connecting) socket.destroy(new Error('the workers are closed'));
  }
}
