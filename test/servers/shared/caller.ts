import { Agent, get } from 'node:http';

const agent = new Agent({ keepAlive: true });

// The time is the start's own, since a quota is kept at the start, and a request may take any time to arrive.
export const callerOf = (url) => () =>
  new Promise((resolve, reject) => {
    const answered = (response) => {
      const { statusCode: status, headers } = response.resume();
      if (status === 200) resolve();
      else reject(Object.assign(new Error('refused'), { status, headers }));
    };
    get(`${url}?pid=${process.pid}&at=${Number(process.hrtime.bigint() / 1000n) / 1000}`, { agent }, answered).on(
      'error',
      reject,
    );
  });
