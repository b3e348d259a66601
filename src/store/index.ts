export type { Store } from '../admission/learned.ts';
export { fileStore } from './file-store.ts';
