import { installConfluent } from '../../../servers/kafka-confluent.ts';

export async function setup() {
  await installConfluent();
}
