// What the files of this folder hold. Like them, it never changes.
//
//   database.json   an IndexedDB database with the slots "tape" and "objects", and the journal of a save to "closing"
//   directory/      the same two slots, as directoryStorage keeps them
//   objects.svs     a file with references and types
//   encrypted.svs   an export of "objects" under KEY
//   bundle.svs      both slots, from exportAll

export const GAME = 'frozen-v1.1';
export const KEY = 'frozen key, å';
export const KEEP = 12;
export const PINS = { 1: 'start', 6: 'before the boss/å' };
export const CLOSING = { note: 'saved as the page closed' };

class Unit {
  constructor(name) {
    this.name = name;
  }
}

class Purse {
  constructor(coins) {
    this.coins = coins;
  }
}

export const TYPES = {
  Unit,
  Purse: { class: Purse, save: ({ coins }) => `${coins} coins`, load: (text) => new Purse(parseInt(text)) },
};

export const meta = () => ({ leader: new Unit('Ada') });

/** Instances, a cycle, shared objects, and the values that version 1 had no encoding for. */
export function objects() {
  const [ada, bob, purse] = [new Unit('Ada'), new Unit('Bob'), new Purse(12)];
  Object.assign(ada, { target: bob, purse });
  Object.assign(bob, { target: ada, purse });
  const switches = Object.assign([], { 1: true, 900: false, label: 'added' });
  const byUnit = new Map([[ada, new Set([bob])]]);
  return { state: { units: [ada, bob], byUnit, switches, pattern: /a+é/giu, tag: Symbol.for('tag') } };
}

/** The slot "tape" in generations 1 to 20. Bytes are inserted and changed, so that most of them are deltas. */
export function tape(generation) {
  let state = 1;
  const bytes = Array.from(
    { length: 12_000 },
    () => (state = (Math.imul(state, 1664525) + 1013904223) | 0) >>> 24,
  );
  for (let step = 1; step <= generation; step++) bytes.splice(step * 500, 1, step, step, step);
  const records = Uint32Array.from({ length: 8000 }, (_, at) => at * 7 + (at % 400 < generation ? 3 : 0));
  // Enough sections for a manifest of several pages.
  const cells = Array.from({ length: 300 }, (_, at) => [`cell ${at}`, at === generation ? 'changed' : at]);
  return { bytes: Uint8Array.from(bytes), records, ...Object.fromEntries(cells) };
}
