export default function spin(ms: number): void;
