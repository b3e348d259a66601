export type { Store } from '../../core/index.ts';
export { fileStore } from './file-store.ts';
