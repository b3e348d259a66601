import type { LaneOptions } from 'flyball';

export type Handle = () => Promise<unknown>;
export type Stop = () => Promise<unknown>;

/** A queue that has been filled, and the ways to serve it. */
export interface Filled {
  /** The client's own worker, tuned as well as it can be for this number. */
  incumbent(concurrency: number, handle: Handle): Promise<Stop>;
  ours(lane: LaneOptions & { concurrency: number }, handle: Handle): Promise<Stop>;
  /** The client's own way to adapt, if it has one, starting from a number. */
  adaptive?(least: number, handle: Handle): Promise<Stop>;
}

export type Fill = (jobs: number) => Promise<Filled>;

export interface Case {
  readonly fill: Fill;
  readonly jobs: number;
  readonly concurrency: number;
  /** How long the handler takes for the nth job that it gets. */
  readonly ms: (index: number) => number;
}

/** One server and its cases. */
export interface Rig {
  readonly cases: Readonly<Record<string, Case>>;
  /** For the downstream whose capacity changes: a plain queue, and a call's time that the server can keep up with. */
  readonly changing: { readonly fill: Fill; readonly callMs: number };
  stop(): Promise<void>;
}

export const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);
export const noOp = (): number => 0;
export const steady = (): number => 50;
/** One job in ten takes ten times as long. */
export const uneven = (index: number): number => (index % 10 === 0 ? 200 : 20);
