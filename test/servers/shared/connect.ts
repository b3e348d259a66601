import { createRequire } from 'node:module';

/** A connected client, and how to close it. `from` is the package's folder, or the name of one that the project has. */
export async function connect({ library, from = library, nodes }) {
  const exported = createRequire(import.meta.url)(from);
  const isCluster = nodes.length > 1;
  if (library === 'ioredis') {
    const client = isCluster ? new exported.Cluster(nodes) : new exported.default(nodes[0]);
    return { client: client.on('error', () => {}), close: () => client.quit() };
  }
  const urls = nodes.map(({ host, port }) => ({ url: `redis://${host}:${port}` }));
  const client = isCluster ? exported.createCluster({ rootNodes: urls }) : exported.createClient(urls[0]);
  await client.on('error', () => {}).connect();
  return { client, close: () => (client.close ? client.close() : client.quit()) };
}
