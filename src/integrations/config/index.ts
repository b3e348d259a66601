export { applyConfig, type Config, loadConfig } from './config.ts';
