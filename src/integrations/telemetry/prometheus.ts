import { Counter, Gauge, Histogram, type Registry, type RegistryContentType, register } from 'prom-client';
import * as check from '../../support/option-checks.ts';
import { Collector, type Scrape } from './collector.ts';
import { BUCKET_SECONDS, type Definition, OBSERVED, prometheusName, TIMED } from './definitions.ts';
import { METRICS_RULES, type MetricsOptions } from './options.ts';

export interface PrometheusOptions extends MetricsOptions {
  /** Default: prom-client's global registry. */
  registry?: Registry<RegistryContentType> | undefined;
}

const RULES: check.Rules<PrometheusOptions> = {
  ...METRICS_RULES,
  registry: check.withMethods('a prom-client Registry', 'registerMetric', 'getSingleMetric'),
};

/** Adds flyball's metrics to a prom-client registry. Returns a function that removes them. */
export function registerPrometheusMetrics(options: PrometheusOptions = {}): () => void {
  check.checkOptions('registerPrometheusMetrics', options, RULES);
  const { registry = register } = options;
  const names = [...OBSERVED, ...TIMED].map(prometheusName);
  if (names.some((name) => registry.getSingleMetric(name))) {
    throw check.badOption("This registry already has flyball's metrics. Remove them first, or give another registry.");
  }
  const describe = (definition: Definition): ConstructorParameters<typeof Gauge>[0] & { collect?: never } => ({
    name: prometheusName(definition),
    help: definition.help,
    labelNames: definition.labels,
    registers: [registry],
  });

  const histograms = TIMED.map((definition) => ({
    seconds: definition.seconds,
    histogram: new Histogram({ ...describe(definition), buckets: [...BUCKET_SECONDS] }),
  }));
  const collector = new Collector(options, (lane, task) => {
    for (const { histogram, seconds } of histograms) histogram.observe({ lane }, seconds(task));
  });

  // A registry asks all its metrics in one turn, and they share that turn's reading.
  let current: Scrape | undefined;
  function scrape(): Scrape {
    if (!current) queueMicrotask(() => (current = undefined));
    current ??= collector.scrape();
    return current;
  }

  for (const definition of OBSERVED) {
    const metric: Counter | Gauge = new (definition.kind === 'counter' ? Counter : Gauge)({
      ...describe(definition),
      collect() {
        metric.reset();
        // A reset leaves an unlabelled metric at 0, which would pass for a reading.
        if (definition.labels.length === 0) metric.remove({});
        for (const [value, labels] of definition.read(scrape())) metric.inc(labels, value);
      },
    });
  }

  let removed = false;
  return () => {
    if (removed) return;
    removed = true;
    collector.close();
    for (const name of names) registry.removeSingleMetric(name);
  };
}
