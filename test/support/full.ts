/** Set by `npm run test:full`, which adds the longest runs and the old releases of each server and client. */
export const FULL = process.env.FLYBALL_FULL === '1';
