import { LANE_RULES, type LaneOptions, PRICE_RULES, type PriceOptions } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';

/** What `cost` and `size` are given. */
export interface TemporalActivity {
  readonly activityType: string;
  // oxlint-disable-next-line typescript/no-explicit-any -- each activity has arguments of its own
  readonly args: readonly any[];
}

/** The lane options, which govern activities, and the SDK's options that cannot stand beside a tuner. */
export interface TemporalTunerOptions extends LaneOptions, PriceOptions<TemporalActivity> {
  /** The most activities at once, or in `enforce` mode the first limit. Default 100, as in the SDK. */
  concurrency?: number | undefined;
  /** Default 40. */
  maxConcurrentWorkflowTaskExecutions?: number | undefined;
  /** Default 100. */
  maxConcurrentLocalActivityExecutions?: number | undefined;
  /** Default 100. */
  maxConcurrentNexusTaskExecutions?: number | undefined;
}

export const RULES: check.Rules<TemporalTunerOptions> = {
  ...LANE_RULES,
  ...PRICE_RULES,
  maxConcurrentWorkflowTaskExecutions: check.count,
  maxConcurrentLocalActivityExecutions: check.count,
  maxConcurrentNexusTaskExecutions: check.count,
};
