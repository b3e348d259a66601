export { createTelemetryHandler, type TelemetryHandler, type TelemetryOptions } from './handler.ts';
