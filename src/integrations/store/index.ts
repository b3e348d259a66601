export type { Store } from '../../core/learned.ts';
export { fileStore } from './file-store.ts';
