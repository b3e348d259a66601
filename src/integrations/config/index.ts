export { applyConfig, type Config, loadConfig, type Reloaded } from './config.ts';
