import { gradient2 } from '../../laws/gradient2/gradient2.ts';
import { knee } from '../../laws/knee/knee.ts';
import type { LawFactory } from '../../laws/law.ts';

export type LawName = 'knee' | 'gradient2';

export const LAWS: Readonly<Record<LawName, LawFactory>> = { knee, gradient2 };

export const isLawName = (value: unknown): value is LawName => typeof value === 'string' && Object.hasOwn(LAWS, value);
