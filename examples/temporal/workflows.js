import { proxyActivities } from '@temporalio/workflow';

const { resize } = proxyActivities({ startToCloseTimeout: '1 minute' });

export async function resizeAll(count) {
  const sizes = await Promise.all(Array.from({ length: count }, (_, id) => resize(id)));
  return sizes.length;
}
