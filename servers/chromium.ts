import { type Browser, chromium } from 'playwright-core';
import { debianPackage } from './support/index.ts';

/** Headless Chromium, which asks nothing of the network by itself. */
export async function startChromium(): Promise<Browser> {
  return chromium.launch({
    executablePath: await debianPackage('chromium', 'chromium'),
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
  });
}
