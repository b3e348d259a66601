import { type BatchObservableCallback, type MeterProvider, type MetricOptions, metrics } from '@opentelemetry/api';
import * as check from '../../support/option-checks.ts';
import { Collector } from './collector.ts';
import { BUCKET_SECONDS, type Definition, OBSERVED, type Observed, type Point, TIMED } from './definitions.ts';
import { METRICS_RULES, type MetricsOptions } from './options.ts';

export interface OpenTelemetryOptions extends MetricsOptions {
  /** Default: the global provider, which must be set by then. */
  meterProvider?: MeterProvider | undefined;
}

const RULES: check.Rules<OpenTelemetryOptions> = {
  ...METRICS_RULES,
  meterProvider: check.withMethods('an OpenTelemetry MeterProvider', 'getMeter'),
};

const describe = ({ help, unit }: Definition): MetricOptions => ({ description: help, unit });

/** The SDK repeats a gauge's last value for ever, so a series that has gone, as a closed lane's has, ends with a 0. */
function endingAtZero(read: Observed['read']): Observed['read'] {
  let before: Point[] = [];
  return (scrape) => {
    const points = read(scrape);
    const present = new Set(points.map(([, labels]) => JSON.stringify(labels)));
    const gone = before.filter(([, labels]) => !present.has(JSON.stringify(labels)));
    before = points;
    return [...points, ...gone.map(([, labels]): Point => [0, labels])];
  };
}

/** Reports flyball's metrics through OpenTelemetry. Returns a function that stops it. */
export function registerOpenTelemetryMetrics(options: OpenTelemetryOptions = {}): () => void {
  check.checkOptions('registerOpenTelemetryMetrics', options, RULES);
  const meter = (options.meterProvider ?? metrics).getMeter('flyball');

  const advice = { explicitBucketBoundaries: [...BUCKET_SECONDS] };
  const histograms = TIMED.map((definition) => ({
    seconds: definition.seconds,
    histogram: meter.createHistogram(definition.name, { ...describe(definition), advice }),
  }));
  const collector = new Collector(options, (lane, task) => {
    for (const { histogram, seconds } of histograms) histogram.record(seconds(task), { lane });
  });

  const readers = new Map(
    OBSERVED.map((definition) => {
      const { name, kind, read } = definition;
      return kind === 'counter'
        ? [meter.createObservableCounter(name, describe(definition)), read]
        : [meter.createObservableGauge(name, describe(definition)), endingAtZero(read)];
    }),
  );
  const observe: BatchObservableCallback = (result) => {
    const scrape = collector.scrape();
    for (const [instrument, read] of readers) {
      for (const [value, labels] of read(scrape)) result.observe(instrument, value, labels);
    }
  };
  meter.addBatchObservableCallback(observe, [...readers.keys()]);

  return () => {
    collector.close();
    meter.removeBatchObservableCallback(observe, [...readers.keys()]);
  };
}
