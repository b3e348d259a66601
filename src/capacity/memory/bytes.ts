import { BUFFER_GARBAGE_BYTES } from '../readings/reading.ts';

/** An amount of memory, by where it lies. */
export interface Bytes {
  heap: number;
  buffers: number;
}

/** An amount, as a part of the room that it would fill first. */
export function partOfRoom({ heap, buffers }: Bytes, heapRoom: number, residentRoom: number): number {
  const lessDeadBuffers = Math.max(residentRoom / 2, residentRoom - BUFFER_GARBAGE_BYTES);
  return Math.max(heap / heapRoom, heap / residentRoom + buffers / lessDeadBuffers);
}
