export { createFetch, type FetchOptions, type LimitedFetch } from './create-fetch.ts';
export { type LimitRequestsOptions, limitRequests, type RequestLimiter } from './limit-requests.ts';
export { type LoadShedder, type ShedLoadOptions, shedLoad } from './shed-load.ts';
