export type Mode = 'fixed' | 'observe' | 'enforce';
