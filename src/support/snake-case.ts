export const snakeCase = (word: string): string => word.replaceAll(/[A-Z]/g, '_$&').toLowerCase();
