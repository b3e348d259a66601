import { types } from 'node:util';

/** A walk follows about this many paths, through at most so many parts of one object, and no deeper than the last. */
const [PATHS, MOST_PARTS, MOST_DEPTH] = [256, 32, 12];
/** Roughly what V8 takes for an object or a string, and for each field. */
const [HEADER_BYTES, FIELD_BYTES] = [24, 8];

export interface Size {
  heapBytes: number;
  bufferBytes: number;
  /** The keys and parts that were gone through. No object tells how many keys it has without listing them all. */
  steps: number;
}

const TYPED_ARRAY = Object.getPrototypeOf(Uint8Array.prototype) as object;

/** Where the built-in `byteLength` of binary data is, since a subclass may have its own. */
function binaryPrototype(object: object): object | undefined {
  if (ArrayBuffer.isView(object)) return types.isDataView(object) ? DataView.prototype : TYPED_ARRAY;
  if (types.isSharedArrayBuffer(object)) return SharedArrayBuffer.prototype;
  return types.isArrayBuffer(object) ? ArrayBuffer.prototype : undefined;
}

/** How many parts an object has, and up to `most` of them. `phase`, from 0 to 1, varies which. */
function partsOf(object: object, most: number, phase: number): [count: number, some: unknown[]] {
  if (types.isMap(object) || types.isSet(object)) {
    const { prototype } = types.isMap(object) ? Map : Set;
    const [size, values] = [Reflect.get(prototype, 'size', object), prototype.values.call(object as never)];
    return [size, Array.from({ length: Math.min(size, most) }, () => values.next().value)];
  }
  const keys = Array.isArray(object) ? undefined : Object.keys(object);
  const count = (keys ?? (object as unknown[])).length;
  const length = Math.min(count, most);
  const some = Array.from({ length }, (_, step): unknown => {
    const index = Math.floor(((step + phase) * count) / length);
    return Object.getOwnPropertyDescriptor(object, keys?.[index] ?? index)?.value;
  });
  return [count, some];
}

/**
 * Estimates the memory that a value holds, less the objects in `seen`, to which it adds. Some parts of a large object
 * stand for the rest. It runs no getter or proxy's trap, and cannot see into closures or private fields.
 */
export function sizeOf(root: unknown, seen: WeakSet<object>, phase: number): Size {
  const size = { heapBytes: 0, bufferBytes: 0, steps: 0 };
  function walk(value: unknown, times: number, paths: number, depth: number): void {
    if (typeof value === 'string') size.heapBytes += times * (HEADER_BYTES + value.length);
    if (typeof value !== 'object' || value === null || seen.has(value)) return;
    seen.add(value);
    if (types.isProxy(value) || types.isModuleNamespaceObject(value) || depth > MOST_DEPTH) return;
    const binary = binaryPrototype(value);
    if (binary) {
      size.bufferBytes += times * Reflect.get(binary, 'byteLength', value);
      return;
    }
    const [count, some] = partsOf(value, Math.min(MOST_PARTS, Math.ceil(paths)), phase);
    size.heapBytes += times * (HEADER_BYTES + FIELD_BYTES * count);
    size.steps += Array.isArray(value) || types.isMap(value) || types.isSet(value) ? some.length : count;
    for (const part of some) walk(part, (times * count) / some.length, paths / some.length, depth + 1);
  }
  try {
    walk(root, 1, PATHS, 0);
  } catch {
    // A view of a buffer that was transferred throws. What has been counted stands.
  }
  return size;
}
