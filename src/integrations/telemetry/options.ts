import { type Controller, LANE_RULES } from '../../core/index.ts';
import * as check from '../../support/option-checks.ts';

export interface MetricsOptions {
  /** Default: the process's default controller. */
  controller?: Controller | undefined;
  /** Lanes beyond this many share the label `_other`. Default 350. */
  maxLanes?: number | undefined;
}

/** Five outcomes for each lane then stay under the 2,000 series that OpenTelemetry's SDK allows a metric. */
export const DEFAULT_MAX_LANES = 350;

export const METRICS_RULES: check.Rules<MetricsOptions> = { controller: LANE_RULES.controller, maxLanes: check.count };
