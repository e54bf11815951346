export type * from './api/engine.js';
export type * from './api/saves.js';
export type * from './api/storage.js';
