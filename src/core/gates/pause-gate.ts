import type { Explanation } from '../../laws/law.ts';
import type { Gate } from './gate.ts';

export const PAUSED: Explanation = {
  boundBy: 'paused',
  reason: 'The lane is paused until resume() is called.',
  evidence: {},
};

/** Always shut. A lane has it while it is paused. */
export const PAUSE_GATE: Gate = { kind: 'time', isPaused: true, admits: () => false, explain: () => PAUSED };
