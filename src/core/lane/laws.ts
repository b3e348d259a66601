import { gradient2 } from '../../laws/gradient2/gradient2.ts';
import { knee } from '../../laws/knee/knee.ts';
import type { LawFactory } from '../../laws/law.ts';

export type LawName = 'knee' | 'gradient2';

export const LAWS: Readonly<Record<LawName, LawFactory>> = { knee, gradient2 };

export const isLawName = (value: unknown): value is LawName => typeof value === 'string' && Object.hasOwn(LAWS, value);

/** For a lane that has no downstream of its own to learn. */
export const holdStill: LawFactory = () => ({ record: () => undefined });

export const isUsersLaw = (law: LawFactory): boolean => law !== holdStill && !Object.values(LAWS).includes(law);
